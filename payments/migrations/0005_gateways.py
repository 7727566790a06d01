import core.ids
import django.core.serializers.json
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('customers', '0001_initial'),
        ('invoices', '0002_reissues_and_write_offs'),
        ('payments', '0004_banktransfer_transfer_needs_receipt'),
        ('subscriptions', '0002_subscription_subscription_in_grace'),
    ]

    operations = [
        migrations.CreateModel(
            name='CardDeletion',
            fields=[
                ('id', models.UUIDField(default=core.ids.new_id, editable=False, primary_key=True, serialize=False)),
                ('due_at', models.DateTimeField(blank=True, help_text='Billing clock; empty when nothing is left to do.', null=True)),
                ('leased_until', models.DateTimeField(blank=True, help_text='Real time.', null=True)),
                ('gateway', models.CharField(max_length=40)),
                ('encrypted_token', models.TextField()),
                ('gateway_customer', models.CharField(blank=True, max_length=200)),
                ('last4', models.CharField(blank=True, max_length=4)),
                ('failures', models.PositiveIntegerField(default=0)),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Difference',
            fields=[
                ('id', models.UUIDField(default=core.ids.new_id, editable=False, primary_key=True, serialize=False)),
                ('gateway', models.CharField(max_length=40, verbose_name='gateway')),
                ('kind', models.CharField(choices=[('unbooked', 'The gateway took it; it is not booked here'), ('missing', 'It is booked here; the gateway does not show it'), ('amount', 'The gateway shows another amount'), ('receipt', 'The fiscal receipt was not registered')], max_length=10, verbose_name='difference')),
                ('state', models.CharField(choices=[('waiting', 'Waiting'), ('booked', 'Booked'), ('reversed', 'Reversed'), ('dismissed', 'Dismissed'), ('gone', 'The books now agree')], default='waiting', max_length=10, verbose_name='status')),
                ('external_id', models.CharField(help_text="The payment's id at the gateway.", max_length=200)),
                ('order_key', models.CharField(blank=True, max_length=200, verbose_name='order at the gateway')),
                ('amount', models.BigIntegerField(help_text='Empty if a refund has hidden it.', null=True, verbose_name='amount')),
                ('currency', models.CharField(max_length=3)),
                ('fee', models.BigIntegerField(default=0)),
                ('paid_on', models.DateField(verbose_name='payment date')),
                ('found_at', models.DateTimeField(verbose_name='found at')),
                ('settled_at', models.DateTimeField(blank=True, null=True, verbose_name='closed')),
                ('settled_by', models.TextField(blank=True, verbose_name='closed by')),
                ('note', models.TextField(blank=True, verbose_name='note')),
            ],
            options={
                'verbose_name': 'difference with a gateway',
                'verbose_name_plural': 'differences with gateways',
            },
        ),
        migrations.CreateModel(
            name='GatewayState',
            fields=[
                ('name', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('failures', models.PositiveIntegerField(default=0, help_text='Charges in a row that met an outage.')),
                ('down_since', models.DateTimeField(help_text='While it is set, no charge is sent.', null=True)),
                ('outage', models.TextField(blank=True, help_text='The last error.')),
                ('probes', models.PositiveIntegerField(default=0, help_text='Since its last verdict on a charge.')),
                ('probe_at', models.DateTimeField(null=True)),
                ('back_at', models.DateTimeField(null=True)),
                ('checked_at', models.DateTimeField(null=True)),
                ('check_error', models.TextField(blank=True)),
                ('compared_until', models.DateField(help_text='The first day not yet reconciled.', null=True)),
                ('compared_at', models.DateTimeField(null=True)),
                ('comparison_error', models.TextField(blank=True)),
            ],
        ),
        migrations.AddField(
            model_name='receivedcallback',
            name='more_refused',
            field=models.PositiveIntegerField(default=0, verbose_name='further refused callbacks, not logged'),
        ),
        migrations.AlterField(
            model_name='receivedcallback',
            name='body',
            field=models.TextField(blank=True, help_text='With card tokens blanked.', verbose_name='body'),
        ),
        migrations.AlterField(
            model_name='receivedcallback',
            name='hint',
            field=models.JSONField(default=dict, encoder=django.core.serializers.json.DjangoJSONEncoder),
        ),
        migrations.AlterField(
            model_name='receivedcallback',
            name='state',
            field=models.CharField(choices=[('waiting', 'Waiting'), ('asking', 'Asking the gateway'), ('applied', 'Applied'), ('unknown', 'Not about our order'), ('wrong_amount', 'Another amount: not booked'), ('wrong_mode', 'Wrong mode, test or live: not booked'), ('forged', 'Not authentic'), ('too_large', 'Too large')], max_length=12, verbose_name='status'),
        ),
        migrations.AddIndex(
            model_name='attempt',
            index=models.Index(fields=['created_at'], name='attempt_created'),
        ),
        migrations.AddIndex(
            model_name='card',
            index=models.Index(condition=models.Q(('gateway_customer', ''), _negated=True), fields=['gateway_customer'], name='card_gateway_customer'),
        ),
        migrations.AddIndex(
            model_name='receivedcallback',
            index=models.Index(condition=models.Q(('state__in', ['forged', 'too_large'])), fields=['gateway', 'received_at'], name='callback_refused'),
        ),
        migrations.AddField(
            model_name='carddeletion',
            name='customer',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='%(class)ss', to='customers.customer', verbose_name='customer'),
        ),
        migrations.AddField(
            model_name='difference',
            name='attempt',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='payments.attempt'),
        ),
        migrations.AddField(
            model_name='difference',
            name='customer',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='customers.customer'),
        ),
        migrations.AddField(
            model_name='difference',
            name='payment',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='payments.payment'),
        ),
        migrations.AddIndex(
            model_name='difference',
            index=models.Index(condition=models.Q(('state', 'waiting')), fields=['gateway'], name='difference_waiting'),
        ),
        migrations.AddConstraint(
            model_name='difference',
            constraint=models.UniqueConstraint(fields=('gateway', 'external_id', 'kind'), name='difference_found_once'),
        ),
    ]
