import core.ids
import django.contrib.postgres.fields
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('customers', '0003_refunds_and_disputes'),
        ('payments', '0005_alter_payment_source'),
    ]

    operations = [
        migrations.CreateModel(
            name='DisputeScan',
            fields=[
                ('gateway', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('tried_at', models.DateTimeField(null=True)),
                ('scanned_at', models.DateTimeField(null=True)),
                ('failing_since', models.DateTimeField(null=True)),
                ('error', models.TextField(blank=True)),
            ],
        ),
        migrations.AddField(
            model_name='payment',
            name='reserved',
            field=models.BigIntegerField(default=0, help_text='Credit that a refund under way is about to take.'),
        ),
        migrations.AlterField(
            model_name='card',
            name='stopped_by',
            field=models.CharField(blank=True, choices=[('insufficient_funds', 'there was not enough money on the card'), ('limit_exceeded', "the payment is over the card's limit"), ('bank_unavailable', "the card's bank did not answer"), ('unexplained', 'the bank declined it without giving a reason'), ('card_expired', 'the card has expired'), ('card_invalid', "the card's details are no longer valid"), ('authentication_required', 'the bank wants the cardholder to confirm the payment'), ('permission_revoked', 'automatic payments were turned off for this card'), ('card_refused', 'the bank does not allow this card to be charged'), ('disputed', 'a payment was disputed with the bank')], max_length=40, verbose_name='charges stopped'),
        ),
        migrations.AlterField(
            model_name='payment',
            name='source',
            field=models.CharField(choices=[('card', 'Card'), ('manual', 'Confirmed by hand'), ('bank', 'Bank statement'), ('opening', 'Opening balance'), ('returned', 'Returned by the gateway'), ('imported', 'Imported history')], max_length=10, verbose_name='source'),
        ),
        migrations.CreateModel(
            name='UsageNote',
            fields=[
                ('id', models.UUIDField(default=core.ids.new_id, editable=False, primary_key=True, serialize=False)),
                ('at', models.DateTimeField(verbose_name='time')),
                ('text', models.CharField(max_length=500, verbose_name='text')),
                ('ip_address', models.CharField(blank=True, max_length=45, verbose_name='IP address')),
                ('customer', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='%(class)ss', to='customers.customer', verbose_name='customer')),
            ],
            options={
                'verbose_name': 'usage note',
                'verbose_name_plural': 'usage notes',
            },
        ),
        migrations.CreateModel(
            name='Dispute',
            fields=[
                ('id', models.UUIDField(default=core.ids.new_id, editable=False, primary_key=True, serialize=False)),
                ('due_at', models.DateTimeField(blank=True, help_text='Billing clock; empty when nothing is left to do.', null=True)),
                ('leased_until', models.DateTimeField(blank=True, help_text='Real time.', null=True)),
                ('state', models.CharField(choices=[('open', 'Being disputed'), ('won', 'Won'), ('lost', 'Lost'), ('closed', 'Ended without a chargeback')], max_length=10, verbose_name='status')),
                ('amount', models.BigIntegerField(verbose_name='amount')),
                ('reason', models.TextField(blank=True, verbose_name='reason')),
                ('reference', models.CharField(blank=True, max_length=200, verbose_name='case number')),
                ('opened_at', models.DateTimeField(verbose_name='opened')),
                ('entered_by', models.TextField(verbose_name='booked by')),
                ('respond_by', models.DateField(verbose_name='last day to respond')),
                ('deadline_is_guess', models.BooleanField(default=False)),
                ('responded_at', models.DateTimeField(blank=True, null=True, verbose_name='evidence sent at')),
                ('reminder_error', models.TextField(blank=True, verbose_name='reminder not sent')),
                ('external_id', models.CharField(blank=True, max_length=200, verbose_name='id at the gateway')),
                ('reported_state', models.CharField(blank=True, help_text="The gateway's last word.", max_length=10)),
                ('funds_withdrawn', models.BooleanField(default=False, verbose_name='the gateway has withheld the money')),
                ('fee', models.BigIntegerField(default=0, verbose_name='gateway fee')),
                ('closed_at', models.DateTimeField(blank=True, null=True, verbose_name='closed')),
                ('closed_by', models.TextField(blank=True, verbose_name='closed by')),
                ('taken', models.BigIntegerField(default=0, verbose_name='taken off the books')),
                ('card', models.ForeignKey(blank=True, db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, to='payments.card', verbose_name='card stopped')),
                ('customer', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='%(class)ss', to='customers.customer', verbose_name='customer')),
                ('payment', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='disputes', to='payments.payment', verbose_name='payment')),
                ('repayment', models.ForeignKey(blank=True, db_index=False, help_text='The money, booked anew, if it was lost and then won after all.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='payments.payment')),
            ],
            options={
                'verbose_name': 'dispute',
                'verbose_name_plural': 'disputes',
                'indexes': [models.Index(condition=models.Q(('due_at__isnull', False)), fields=['due_at'], name='dispute_due')],
                'constraints': [models.CheckConstraint(condition=models.Q(('amount__gt', 0)), name='dispute_positive'), models.UniqueConstraint(condition=models.Q(models.Q(('external_id', ''), _negated=True), ('state', 'open'), _connector='OR'), fields=('payment', 'external_id'), name='dispute_booked_once')],
            },
        ),
        migrations.CreateModel(
            name='Refund',
            fields=[
                ('id', models.UUIDField(default=core.ids.new_id, editable=False, primary_key=True, serialize=False)),
                ('due_at', models.DateTimeField(blank=True, help_text='Billing clock; empty when nothing is left to do.', null=True)),
                ('leased_until', models.DateTimeField(blank=True, help_text='Real time.', null=True)),
                ('method', models.CharField(choices=[('gateway', 'To the card'), ('cabinet', "In the gateway's cabinet"), ('transfer', 'By bank transfer')], max_length=10, verbose_name='how')),
                ('state', models.CharField(choices=[('queued', 'Queued'), ('in_doubt', 'In doubt'), ('pending', 'Accepted by the gateway'), ('succeeded', 'Refunded'), ('failed', 'Not refunded'), ('bounced', 'Came back to us')], max_length=10, verbose_name='status')),
                ('amount', models.BigIntegerField(verbose_name='amount')),
                ('reason', models.TextField(verbose_name='reason')),
                ('ends_access', models.BooleanField(default=False, verbose_name='ends the subscription')),
                ('reference', models.CharField(blank=True, max_length=300, verbose_name='reference')),
                ('requested_by', models.TextField(verbose_name='who')),
                ('request_key', models.CharField(blank=True, help_text="The API caller's Idempotency-Key.", max_length=255)),
                ('gateway', models.CharField(blank=True, max_length=40, verbose_name='gateway')),
                ('external_id', models.CharField(blank=True, max_length=200, verbose_name='id at the gateway')),
                ('receipt', models.JSONField(default=dict, help_text="The fiscal receipt's email and lines, as first sent.")),
                ('created_at', models.DateTimeField(verbose_name='created')),
                ('first_sent_at', models.DateTimeField(blank=True, null=True, verbose_name='sent at')),
                ('last_sent_at', models.DateTimeField(blank=True, null=True)),
                ('finished_at', models.DateTimeField(blank=True, null=True, verbose_name='finished at')),
                ('polls', models.PositiveIntegerField(default=0)),
                ('code', models.CharField(blank=True, max_length=100, verbose_name="gateway's code")),
                ('detail', models.TextField(blank=True, verbose_name='details')),
                ('credit_note_ids', django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), blank=True, default=list, size=None)),
                ('customer', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='%(class)ss', to='customers.customer', verbose_name='customer')),
                ('outflow', models.OneToOneField(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='refund', to='payments.outflow')),
                ('payment', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='refunds', to='payments.payment', verbose_name='payment')),
            ],
            options={
                'verbose_name': 'refund',
                'verbose_name_plural': 'refunds',
                'indexes': [models.Index(condition=models.Q(('due_at__isnull', False)), fields=['gateway', 'due_at'], name='refund_due')],
                'constraints': [models.CheckConstraint(condition=models.Q(('amount__gt', 0)), name='refund_positive'), models.CheckConstraint(condition=models.Q(('outflow', None), ('state__in', ['succeeded', 'bounced']), _connector='OR'), name='refund_booked_only_when_made'), models.UniqueConstraint(condition=models.Q(('state__in', ('queued', 'in_doubt', 'pending'))), fields=('payment',), name='one_unresolved_refund'), models.UniqueConstraint(condition=models.Q(('external_id', ''), _negated=True), fields=('gateway', 'external_id'), name='refund_booked_once')],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='refund',
            trigger=pgtrigger.compiler.Trigger(name='within_payment', sql=pgtrigger.compiler.UpsertTriggerSql(constraint='CONSTRAINT', func="IF NOT (NEW.state <> 'queued' OR (SELECT NEW.amount <= amount - returned FROM payments_payment WHERE id = NEW.payment_id)) THEN RAISE check_violation USING MESSAGE = 'The refund is larger than what is left of the payment'; END IF; RETURN NULL;", hash='c56d95e3c6b20bfbe4e493371b49ad9b5ad89115', operation='INSERT', pgid='pgtrigger_within_payment_d8040', table='payments_refund', timing='DEFERRABLE INITIALLY DEFERRED', when='AFTER')),
        ),
    ]
