"""Applies each SQL file of a folder with Alembic's op.execute, as a revision's upgrade() would."""

import os
import sys
from pathlib import Path

from alembic import op
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import create_engine, make_url


def upgrade(script: Path) -> None:
    op.execute(script.read_text(encoding="utf-8"))


engine = create_engine(make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg"))
with engine.begin() as connection, Operations.context(MigrationContext.configure(connection)):
    for path in sorted(Path(sys.argv[1]).glob("*.sql")):
        upgrade(path)
