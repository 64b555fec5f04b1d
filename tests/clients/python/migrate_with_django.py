"""Applies each SQL file of a folder as a Django migration. The PG* variables name the database."""

import os
import sys
from pathlib import Path

import django
from django.conf import settings
from django.db import connection, migrations
from django.db.migrations.state import ProjectState

settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}})
django.setup()

for script in sorted(Path(sys.argv[1]).glob("*.sql")):

    class Migration(migrations.Migration):
        operations = (migrations.RunSQL(script.read_text(encoding="utf-8")),)

    with connection.schema_editor() as editor:
        Migration(script.stem, "shop").apply(ProjectState(), editor)
