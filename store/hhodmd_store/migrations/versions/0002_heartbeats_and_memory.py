"""Leases count heartbeats instead of naming a time, and jobs carry their memory."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    with op.batch_alter_table("jobs") as jobs:
        jobs.drop_column("lease_until")
        jobs.add_column(sa.Column("heartbeats", sa.BigInteger(), nullable=False, server_default="0"))
        jobs.add_column(sa.Column("false_starts", sa.BigInteger(), nullable=False, server_default="0"))
        jobs.add_column(sa.Column("memory", sa.BigInteger()))
        jobs.add_column(sa.Column("memory_pool", sa.String()))
    op.drop_table("workers")  # each adds its row again as it starts
    op.create_table(
        "workers",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("lease_seconds", sa.Double(), nullable=False),
        sa.Column("job_memory_limit", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
