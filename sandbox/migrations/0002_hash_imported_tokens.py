from django.db import migrations

HASH_TOKENS = """
UPDATE sandbox_testcard SET token = encode(sha256(convert_to(token, 'UTF8')), 'hex')
WHERE NOT starts_with(token, 'test-')
"""


class Migration(migrations.Migration):
    dependencies = [("sandbox", "0001_initial")]

    operations = [migrations.RunSQL(HASH_TOKENS)]
