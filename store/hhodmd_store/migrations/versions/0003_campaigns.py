"""Jobs carry tags and parameters, can be searched, and keep their findings. Finished uploads expire."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("tags", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("jobs", sa.Column("parameters", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("jobs", sa.Column("search_text", sa.String(), nullable=False, server_default=""))
    _fill_search_text()
    op.create_table(
        "tags",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("tag", sa.String(), nullable=False),
        sa.Column("owner", sa.String(), nullable=False),
        sa.Column("shared", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", "tag"),
    )
    op.create_index("ix_tags_owner_tag_id", "tags", ["owner", "tag", "id"])
    op.create_index("ix_tags_shared_tag_id", "tags", ["shared", "tag", "id"])
    op.create_table(
        "findings",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("headline", sa.JSON(), nullable=False),
        sa.Column("clusters", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.add_column("uploads", sa.Column("kept_from", sa.Double(), nullable=False, server_default="0"))
    op.execute(sa.text("UPDATE uploads SET kept_from = :now").bindparams(now=time.time()))


def _fill_search_text() -> None:
    """In SQL, and then in Python wherever SQL folded the case otherwise."""
    connection = op.get_bind()
    connection.execute(sa.text("UPDATE jobs SET search_text = lower(coalesce(name, '') || '\n' || filename)"))
    rows = connection.execute(sa.text("SELECT id, name, filename, search_text FROM jobs")).all()
    corrections = [
        {"id": job_id, "text": text}
        for job_id, name, filename, lowered in rows
        if (text := f"{name or ''}\n{filename}".casefold()) != lowered
    ]
    if corrections:
        connection.execute(sa.text("UPDATE jobs SET search_text = :text WHERE id = :id"), corrections)
