"""Installs the outbox from the script that `outbox-relay install --engine sql --print` has written."""

from pathlib import Path

from django.db import migrations, models

SCRIPT = Path(__file__).with_name("outbox.sql").read_text(encoding="utf-8")


class Migration(migrations.Migration):
    operations = (
        migrations.RunSQL(SCRIPT),
        migrations.CreateModel("Order", [("id", models.BigAutoField(primary_key=True)), ("item", models.TextField())]),
        migrations.RunSQL("SELECT outbox.allow('shop', 'writer')"),
        migrations.RunSQL("GRANT SELECT, INSERT ON shop_order, django_migrations TO shop"),
    )
