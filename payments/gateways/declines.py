"""Each gateway's decline codes in the common vocabulary. A code that is not listed is UNEXPLAINED."""

from payments.gateways.base import Decline, Outcome, Result

# None marks the merchant's own problem, for which the payer is not dunned.
Codes = dict[str, Decline | None]


def _codes(groups: dict[Decline | None, str]) -> Codes:
    return {code: decline for decline, codes in groups.items() for code in codes.split()}


def failure(codes: Codes, code: str, reference: str, detail: str = "") -> Result:
    """The result of a payment that has failed for good with this code."""
    decline = codes.get(code, Decline.UNEXPLAINED)
    outcome = Outcome.DECLINED if decline else Outcome.NOT_SENT
    return Result(outcome, reference, decline=decline, code=code, detail=detail)


YOOKASSA = _codes(
    {
        Decline.INSUFFICIENT_FUNDS: "insufficient_funds",
        Decline.LIMIT_EXCEEDED: "payment_method_limit_exceeded",
        Decline.BANK_UNAVAILABLE: "issuer_unavailable rejected_by_timeout",
        Decline.UNEXPLAINED: "general_decline call_issuer",
        Decline.CARD_EXPIRED: "card_expired",
        Decline.CARD_INVALID: """invalid_card_number invalid_csc country_forbidden unsupported_mobile_operator
            deal_expired loan_declined loan_declined_by_payer loan_application_expired""",
        Decline.AUTHENTICATION_REQUIRED: "3d_secure_failed identification_required expired_on_confirmation",
        Decline.PERMISSION_REVOKED: "permission_revoked",
        Decline.CARD_REFUSED: "fraud_suspected payment_method_restricted",
        None: "internal_timeout expired_on_capture canceled_by_merchant",
    }
)

TBANK = _codes(
    {
        Decline.INSUFFICIENT_FUNDS: "103 116 1051 5060",
        Decline.LIMIT_EXCEEDED: "119 603 1013 1019 1061 1065 1075 3029 3030 3041 3042 5061 5062",
        Decline.BANK_UNAVAILABLE: "99 120 123 125 1030 1089 1091 1096",
        Decline.UNEXPLAINED: "104 1001 1005 1006 1008 1012 1017 1034 1062 1088 1092 3009 5032 5043",
        Decline.CARD_EXPIRED: "252 262 1033 1054 1071",
        Decline.CARD_INVALID: "76 77 107 231 1014 1015 1039 1053 1078 3012 3014 5066",
        Decline.PERMISSION_REVOKED: "1057 1058 3015 5031",
        Decline.CARD_REFUSED: "506 600 1004 1007 1041 1043 1059 1063 1093 1094 3003 5036 5063 5064 5065 5067",
        None: """3 5 10 105 191 202 204 205 251 308 309 311 312 313 314 315 329 334 401 501 604 648 703 1003 1099
            1125 1126 1201 1202 1203 1204 1235 3001 3002 3013 3016 3017 3019 3038 3040 7999 9999""",
    }
)

CLOUDPAYMENTS = _codes(
    {
        Decline.INSUFFICIENT_FUNDS: "5051",
        Decline.LIMIT_EXCEEDED: "5061 5065",
        Decline.BANK_UNAVAILABLE: "5091 5092 5096",
        Decline.UNEXPLAINED: "5006 5013 5019 5030 5055 5204 5300",
        Decline.CARD_EXPIRED: "5033 5054",
        Decline.CARD_INVALID: "5014 5015 5031 5082 5113",
        Decline.AUTHENTICATION_REQUIRED: "5206 5207",
        Decline.PERMISSION_REVOKED: "5017 6001 6010 6011",
        # The gateway's own rules forbid a retry after 5001, 5003, 5005 and 5012, mild as they sound.
        Decline.CARD_REFUSED: "5001 5003 5004 5005 5007 5012 5034 5036 5041 5043 5057 5058 5059 5062 5063",
        None: """3001 3002 3003 3004 3005 3006 3007 3008 5303 5761 5762 5763 6002 6003 6004 6005 6006 6007 6008
            6009 6016 6017 6025""",
    }
)

STRIPE = _codes(
    {
        Decline.INSUFFICIENT_FUNDS: "insufficient_funds",
        Decline.LIMIT_EXCEEDED: "card_velocity_exceeded withdrawal_count_limit_exceeded",
        Decline.BANK_UNAVAILABLE: """processing_error issuer_not_available reenter_transaction approve_with_id
            try_again_later""",
        Decline.UNEXPLAINED: "generic_decline do_not_honor call_issuer no_action_taken duplicate_transaction",
        Decline.CARD_EXPIRED: "expired_card expired_payment_method",
        Decline.CARD_INVALID: """incorrect_number invalid_account card_not_supported currency_not_supported
            new_account_information_available incorrect_address incorrect_cvc incorrect_zip invalid_cvc
            incorrect_postal_code invalid_number invalid_expiry_month invalid_expiry_year invalid_amount
            incorrect_pin invalid_pin pin_try_exceeded offline_pin_required online_or_offline_pin_required""",
        Decline.AUTHENTICATION_REQUIRED: """authentication_required authentication_not_handled
            authentication_failure mobile_device_authentication_required""",
        Decline.PERMISSION_REVOKED: """revocation_of_authorization revocation_of_all_authorizations
            stop_payment_order""",
        Decline.CARD_REFUSED: """lost_card pickup_card stolen_card transaction_not_allowed highest_risk_level
            do_not_try_again fraudulent merchant_blacklist restricted_card security_violation not_permitted
            service_not_allowed testmode_decline payment_method_restricted""",
    }
)
