"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "datasets",
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("sha256", sa.String()),
        sa.Column("path", sa.String()),
        sa.Column("upload_id", sa.String()),
        sa.Column("info", sa.JSON(none_as_null=True)),
        sa.Column("used_at", sa.Double(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("owner", sa.String(), nullable=False),
        sa.Column("shared", sa.Boolean(), nullable=False),
        sa.Column("filename", sa.String(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("error", sa.JSON(none_as_null=True)),
        sa.Column("snapshot_count", sa.BigInteger()),
        sa.Column("idempotency_key", sa.String()),
        sa.Column("request_digest", sa.String()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("owner", "idempotency_key", name="one_dataset_per_key"),
    )
    op.create_index("ix_datasets_owner_id", "datasets", ["owner", "id"])
    op.create_index("ix_datasets_shared_id", "datasets", ["shared", "id"])
    op.create_table(
        "jobs",
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("dataset_id", sa.String(), nullable=False),
        sa.Column("name", sa.String()),
        sa.Column("spec", sa.JSON(none_as_null=True)),
        sa.Column("stage", sa.String()),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("attempt", sa.BigInteger(), nullable=False),
        sa.Column("interruptions", sa.BigInteger(), nullable=False),
        sa.Column("lease_until", sa.Double()),
        sa.Column("started_at", sa.Double()),
        sa.Column("finished_at", sa.Double()),
        sa.Column("webhook", sa.String()),
        sa.Column("webhook_status", sa.String()),
        sa.Column("webhook_tries", sa.BigInteger(), nullable=False),
        sa.Column("webhook_due", sa.Double()),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("owner", sa.String(), nullable=False),
        sa.Column("shared", sa.Boolean(), nullable=False),
        sa.Column("filename", sa.String(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("error", sa.JSON(none_as_null=True)),
        sa.Column("snapshot_count", sa.BigInteger()),
        sa.Column("idempotency_key", sa.String()),
        sa.Column("request_digest", sa.String()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("owner", "idempotency_key", name="one_job_per_key"),
    )
    op.create_index("ix_jobs_dataset_id_owner_id", "jobs", ["dataset_id", "owner", "id"])
    op.create_index("ix_jobs_dataset_id_shared_id", "jobs", ["dataset_id", "shared", "id"])
    op.create_index("ix_jobs_finished_at", "jobs", ["finished_at"])
    op.create_index("ix_jobs_owner_id", "jobs", ["owner", "id"])
    op.create_index("ix_jobs_owner_size", "jobs", ["owner", "size"])
    op.create_index("ix_jobs_shared_id", "jobs", ["shared", "id"])
    op.create_index("ix_jobs_status_owner_id", "jobs", ["status", "owner", "id"])
    op.create_index("ix_jobs_status_shared_id", "jobs", ["status", "shared", "id"])
    op.create_index("ix_jobs_webhook_due", "jobs", ["webhook_due"])
    op.create_table(
        "keys",
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("owner", sa.String(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "sessions",
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("key_digest", sa.String(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "trash",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("due", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "uploads",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("owner", sa.String(), nullable=False),
        sa.Column("filename", sa.String(), nullable=False),
        sa.Column("length", sa.BigInteger(), nullable=False),
        sa.Column("tus_metadata", sa.String(), nullable=False),
        sa.Column("sha256", sa.String()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_uploads_owner", "uploads", ["owner"])
    op.create_table(
        "users",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("quota", sa.BigInteger()),
        sa.Column("webhook_secret", sa.String(), nullable=False),
        sa.Column("served_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("alive_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
