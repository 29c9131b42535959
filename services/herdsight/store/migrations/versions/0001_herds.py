"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "animals",
        sa.Column("herd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("join_time", sa.Double(), nullable=False),
        sa.Column("leave_time", sa.Double(), nullable=True),
        sa.Column("founder", sa.BigInteger(), nullable=True),
        sa.Column("merged_into", sa.Integer(), nullable=True),
        sa.Column("vouched", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("herd", "number", name=op.f("pk_animals")),
    )
    op.create_table(
        "bouts",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("herd", sa.Text(), nullable=False),
        sa.Column("animal", sa.Integer(), nullable=False),
        sa.Column("activity", sa.Integer(), nullable=False),
        sa.Column("start_time", sa.Double(), nullable=False),
        sa.Column("end_time", sa.Double(), nullable=False),
        sa.Column("change_time", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_bouts")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_bouts_herd_animal_start_time"), "bouts", ["herd", "animal", "start_time"], unique=False)
    op.create_index(op.f("ix_bouts_herd_change_time"), "bouts", ["herd", "change_time"], unique=False)
    op.create_index(op.f("ix_bouts_herd_start_time"), "bouts", ["herd", "start_time"], unique=False)
    op.create_table(
        "camera_statuses",
        sa.Column("herd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("camera", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("gateway", sa.Text(), nullable=False),
        sa.Column("open_until", sa.Double(), nullable=False),
        sa.Column("frame_time", sa.Double(), nullable=True),
        sa.Column("skew", sa.Double(), nullable=True),
        sa.Column("drop_time", sa.Double(), nullable=True),
        sa.Column("error_reason", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("error_time", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("herd", "camera", name=op.f("pk_camera_statuses")),
    )
    op.create_table(
        "corrections",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("herd", sa.Text(), nullable=False),
        sa.Column("receive_time", sa.Double(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("request_id", sa.Text(), nullable=True),
        sa.Column("undone", sa.Boolean(), nullable=False),
        sa.Column("subject", sa.BigInteger(), nullable=False),
        sa.Column("journal", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_corrections")),
        sa.UniqueConstraint("herd", "request_id", name=op.f("uq_corrections_herd_request_id")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "coverage",
        sa.Column("stream", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("start_time", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("end_time", sa.Double(), nullable=False),
        sa.Column("alive", sa.Boolean(), nullable=False),
        sa.Column("herd", sa.Text(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("receive_time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("stream", "start_time", name=op.f("pk_coverage")),
    )
    op.create_index(op.f("ix_coverage_herd_camera_end_time"), "coverage", ["herd", "camera", "end_time"], unique=False)
    op.create_table(
        "crops",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("herd", sa.Text(), nullable=False),
        sa.Column("tracklet", sa.BigInteger(), nullable=True),
        sa.Column("animal", sa.Integer(), nullable=True),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("embedder", sa.Text(), nullable=False),
        sa.Column("embedding", sa.LargeBinary(), nullable=False),
        sa.Column("jpeg", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_crops")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_crops_herd_animal"), "crops", ["herd", "animal"], unique=False)
    op.create_index(op.f("ix_crops_herd_embedder"), "crops", ["herd", "embedder"], unique=False)
    op.create_index(op.f("ix_crops_tracklet"), "crops", ["tracklet"], unique=False)
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("herd", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("receive_time", sa.Double(), nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_events")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_events_herd_id"), "events", ["herd", "id"], unique=False)
    op.create_table(
        "herds",
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("size", sa.Integer(), nullable=True),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("last_animal", sa.Integer(), nullable=False),
        sa.Column("embedder", sa.Text(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=False),
        sa.Column("embedder_pinned", sa.Boolean(), nullable=False),
        sa.Column("adapt_time", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_herds")),
    )
    op.create_table(
        "histories",
        sa.Column("herd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("warn_from", sa.Double(), nullable=True),
        sa.Column("expired_event", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("herd", name=op.f("pk_histories")),
    )
    op.create_table(
        "hours",
        sa.Column("herd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("start_time", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("animal", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("receive_time", sa.Double(), nullable=False),
        sa.Column("observed_seconds", sa.Double(), nullable=False),
        sa.Column("feeding_seconds", sa.Double(), nullable=False),
        sa.Column("waiting_seconds", sa.Double(), nullable=False),
        sa.Column("roaming_seconds", sa.Double(), nullable=False),
        sa.Column("lying_seconds", sa.Double(), nullable=False),
        sa.Column("standing_seconds", sa.Double(), nullable=False),
        sa.Column("trough_seconds", sa.Double(), nullable=False),
        sa.Column("water_seconds", sa.Double(), nullable=False),
        sa.Column("rest_seconds", sa.Double(), nullable=False),
        sa.Column("moving_seconds", sa.Double(), nullable=False),
        sa.Column("metres", sa.Double(), nullable=False),
        sa.Column("pixels", sa.Double(), nullable=False),
        sa.Column("scaled_seconds", sa.Double(), nullable=False),
        sa.Column("timeline", sa.LargeBinary(), nullable=False),
        sa.Column("frozen", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("herd", "start_time", "animal", name=op.f("pk_hours")),
    )
    op.create_index(op.f("ix_hours_herd_receive_time"), "hours", ["herd", "receive_time"], unique=False)
    op.create_table(
        "models",
        sa.Column("herd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("receive_time", sa.Double(), nullable=False),
        sa.Column("adapted", sa.Boolean(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("weights", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("herd", "id", name=op.f("pk_models")),
    )
    op.create_table(
        "passages",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("herd", sa.Text(), nullable=False),
        sa.Column("animal", sa.Integer(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("line", sa.Text(), nullable=False),
        sa.Column("inward", sa.Boolean(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_passages")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_passages_herd_time"), "passages", ["herd", "time"], unique=False)
    op.create_table(
        "paths",
        sa.Column("tracklet", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("start_time", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("end_time", sa.Double(), nullable=False),
        sa.Column("herd", sa.Text(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("receive_time", sa.Double(), nullable=False),
        sa.Column("samples", sa.LargeBinary(), nullable=False),
        sa.Column("labels", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("tracklet", "start_time", name=op.f("pk_paths")),
    )
    op.create_index(op.f("ix_paths_herd_camera_end_time"), "paths", ["herd", "camera", "end_time"], unique=False)
    op.create_table(
        "reads",
        sa.Column("herd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("camera", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("time", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("tag", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("x", sa.Double(), nullable=False),
        sa.Column("y", sa.Double(), nullable=False),
        sa.Column("waiting", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("herd", "camera", "time", "tag", name=op.f("pk_reads")),
    )
    op.create_index(op.f("ix_reads_herd_waiting"), "reads", ["herd", "waiting"], unique=False)
    op.create_table(
        "stale",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("herd", sa.Text(), nullable=False),
        sa.Column("animal", sa.Integer(), nullable=True),
        sa.Column("start_time", sa.Double(), nullable=False),
        sa.Column("end_time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_stale")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_stale_herd_id"), "stale", ["herd", "id"], unique=False)
    op.create_table(
        "streams",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("herd", sa.Text(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("backfill", sa.Boolean(), nullable=False),
        sa.Column("superseded", sa.Boolean(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("source_start_time", sa.Double(), nullable=True),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("shift", sa.Double(), nullable=False),
        sa.Column("committed", sa.BigInteger(), nullable=False),
        sa.Column("last_cut", sa.Integer(), nullable=False),
        sa.Column("checkpoint", sa.LargeBinary(), nullable=True),
        sa.Column("clock", sa.JSON(), nullable=True),
        sa.Column("cursor", sa.BigInteger(), nullable=False),
        sa.Column("detector", sa.Text(), nullable=False),
        sa.Column("posture_model", sa.Text(), nullable=False),
        sa.Column("receive_time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_streams")),
        sa.UniqueConstraint("herd", "camera", "name", name=op.f("uq_streams_herd_camera_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "tags",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("herd", sa.Text(), nullable=False),
        sa.Column("tag", sa.Text(), nullable=False),
        sa.Column("animal", sa.Integer(), nullable=False),
        sa.Column("start_time", sa.Double(), nullable=False),
        sa.Column("end_time", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tags")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_tags_herd_animal"), "tags", ["herd", "animal"], unique=False)
    op.create_index(op.f("ix_tags_herd_tag"), "tags", ["herd", "tag"], unique=False)
    op.create_table(
        "tracklets",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("herd", sa.Text(), nullable=False),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("start_time", sa.Double(), nullable=False),
        sa.Column("end_time", sa.Double(), nullable=False),
        sa.Column("receive_time", sa.Double(), nullable=False),
        sa.Column("box_count", sa.Integer(), nullable=False),
        sa.Column("ends", sa.LargeBinary(), nullable=False),
        sa.Column("open", sa.Boolean(), nullable=False),
        sa.Column("predecessor", sa.BigInteger(), nullable=False),
        sa.Column("margin", sa.Double(), nullable=False),
        sa.Column("look", sa.LargeBinary(), nullable=True),
        sa.Column("crop_count", sa.Integer(), nullable=False),
        sa.Column("animal", sa.Integer(), nullable=True),
        sa.Column("guess", sa.Integer(), nullable=True),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("hint", sa.Integer(), nullable=True),
        sa.Column("corrected", sa.Boolean(), nullable=False),
        sa.Column("settled", sa.Boolean(), nullable=False),
        sa.Column("exemplar", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tracklets")),
    )
    op.create_index(
        op.f("ix_tracklets_herd_animal_end_time"), "tracklets", ["herd", "animal", "end_time"], unique=False
    )
    op.create_index(
        op.f("ix_tracklets_herd_camera_end_time"), "tracklets", ["herd", "camera", "end_time"], unique=False
    )
    op.create_index(op.f("ix_tracklets_herd_exemplar"), "tracklets", ["herd", "exemplar"], unique=False)
    op.create_index(
        op.f("ix_tracklets_herd_guess_camera_end_time"),
        "tracklets",
        ["herd", "guess", "camera", "end_time"],
        unique=False,
    )
    op.create_index(op.f("ix_tracklets_herd_receive_time"), "tracklets", ["herd", "receive_time"], unique=False)
    op.create_index(op.f("ix_tracklets_herd_settled_camera"), "tracklets", ["herd", "settled", "camera"], unique=False)
    op.create_table(
        "views",
        sa.Column("herd", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("camera", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("height", sa.Integer(), nullable=False),
        sa.Column("jpeg", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("herd", "camera", name=op.f("pk_views")),
    )
    op.create_table(
        "warnings",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("herd", sa.Text(), nullable=False),
        sa.Column("animal", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Integer(), nullable=False),
        sa.Column("start_time", sa.Double(), nullable=False),
        sa.Column("end_time", sa.Double(), nullable=True),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("usual_seconds", sa.Double(), nullable=False),
        sa.Column("receive_time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_warnings")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_warnings_herd_start_time"), "warnings", ["herd", "start_time"], unique=False)
