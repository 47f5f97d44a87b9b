"""A dataset names its resumable upload. The state of files imported by path lies in its folder."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("upload_id", sa.String()))
    op.drop_column("datasets", "fingerprint")
