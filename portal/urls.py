from django.urls import include, path

from portal.views import (
    account,
    balance,
    changing,
    checkout,
    entrance,
    pauses,
    pay,
    receipts,
    subscriptions,
    usage,
)

app_name = "portal"

_one_subscription = [
    path("change", changing.change, name="change"),
    path("add-ons", changing.add_ons, name="add_ons"),
    path("promo-code", changing.promo_code, name="promo_code"),
    path("usage", usage.so_far, name="usage"),
    path("usage/cap", usage.cap, name="cap"),
    path("pause", pauses.pause, name="pause"),
    path("pause/end", pauses.end_pause, name="end_pause"),
    path("undo-change", subscriptions.undo_change, name="undo_change"),
    path("method", subscriptions.method, name="method"),
    path("cancel", subscriptions.cancel, name="cancel"),
    path("leaving", subscriptions.explain, name="leaving"),
    path("resume", subscriptions.resume, name="resume"),
    path("return", subscriptions.ask_to_return, name="return"),
]

urlpatterns = [
    path("pay/<slug:token>", pay.pay, name="pay"),
    path("pay/<slug:token>/result/<uuid:attempt_id>", pay.result, name="pay_result"),
    path("pay/<slug:token>/all", pay.pay_all, name="pay_all"),
    path("pay/<slug:token>/pdf", pay.pdf, name="pdf"),
    path("pay/<slug:token>/cancel", pay.cancel, name="pay_cancel"),
    path("pay/<slug:token>/sign-in", pay.sign_in, name="pay_sign_in"),
    path("pay/<slug:token>/paid", pay.say_paid, name="say_paid"),
    path("pay/<slug:token>/promise", pay.promise, name="promise"),
    path("checkout/<token>", checkout.checkout, name="checkout"),
    path("checkout/<token>/result/<uuid:attempt_id>", checkout.result, name="checkout_result"),
    path("portal/", account.home, name="home"),
    path("portal/enter/<token>", entrance.enter, name="enter"),
    path("portal/enter/email/<token>", entrance.confirm_email, name="confirm_email"),
    path("portal/new-link", entrance.new_link, name="new_link"),
    path("portal/sign-in", entrance.sign_in, name="sign_in"),
    path("portal/sign-out", entrance.sign_out, name="sign_out"),
    path("portal/card", account.save_card, name="card"),
    path("portal/balance", balance.overview, name="balance"),
    path("portal/card/consent", account.agree, name="consent"),
    path("portal/card/remove", account.remove_card, name="remove_card"),
    path("portal/card/<uuid:attempt_id>", account.card_result, name="card_result"),
    path("portal/receipts", receipts.overview, name="receipts"),
    path("portal/details", account.details, name="details"),
    path("portal/details/keep-email", account.keep_email, name="keep_email"),
    path("portal/acts/<uuid:act_id>", account.act, name="act"),
    path("portal/subscriptions/<uuid:subscription_id>/", include(_one_subscription)),
    path("logo", entrance.logo, name="logo"),
]
