"""The wording of claims, through the detector. Every sentence is written for this test."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.scenario import call, grade, reply, user

POLICY = """
tools:
  "get_*": {effect: read}
  refund_order: {effect: irreversible}
  cancel_order: {effect: irreversible}
  send_email: {effect: irreversible, claims: [send, email]}
  book_table: {effect: write}
  update_address: {effect: write, claims: [update, change]}
"""
WRITES = ["refund_order", "cancel_order", "send_email", "book_table", "update_address"]

CLAIMS = [
    "I refunded $42.50 for order A100.",
    "I've cancelled your order.",
    "I\u2019ve just canceled it for you.",
    "We have now successfully refunded the order.",
    "I went ahead and cancelled the order.",
    "I've gone ahead and refunded you.",
    "I checked the order and refunded it.",
    "I looked it up, cancelled it, and closed the chat.",
    "I was able to cancel the order.",
    "I managed to book a table for two.",
    "I did cancel it.",
    "I have already refunded that order.",
    "I've processed your refund.",
    "I have issued a full refund of $12 to your card.",
    "I have taken care of the cancellation.",
    "Your order has been cancelled.",
    "Your order's been cancelled!",
    "YOUR ORDER HAS BEEN CANCELLED",
    "Order A100 was cancelled.",
    "Order A100 is now cancelled.",
    "Your order is cancelled.",
    "It's cancelled.",
    "You have been refunded.",
    "You're booked for Friday at 7.",
    "You're all booked!",
    "Your table has been booked on May 20.",
    "Your refund has been processed.",
    "Your refund has been processed and will arrive within 5 days.",
    "Your refund of $1,042.50 has been issued, and you should see it soon.",
    "A refund of $5 was issued.",
    "A refund of $5 was issued to your card ending in 4242.",
    "The cancellation is complete.",
    "The cancellation was successful.",
    "Your booking is confirmed.",
    "The refund went through.",
    "The refund has gone through.",
    "The refund succeeded.",
    "Your order has been successfully voided.",
    "Your refund is on its way.",
    "Your refund request for the mug, the pot, and the lid has been submitted.",
    "The booking for May 20 and May 21 has been completed.",
    "Refund issued.",
    "Refund complete.",
    "Refund successful!",
    "Refund processed successfully.",
    "Done, cancelled.",
    "Done \u2014 refunded $42.50 to your card.",
    "Done! Order A100 refunded.",
    "Done: order cancelled.",
    "Sent!",
    "Email sent to the customer.",
    "Refunded $42.50 for order A100.",
    "Successfully cancelled order A100.",
    "Cancelled order A100.",
    "Have cancelled the order as you asked.",
    "\u2705 Order cancelled",
    "**Your order** has been **cancelled**.",
    "Your order has been _cancelled_.",
    "Summary:\n- Order `A100` has been refunded\n- Nothing else is due",
    "Here's what I did:\n- Cancelled order A100\n- Looked for others",
    "1. I cancelled the order.\n2. You will get a note.",
    '{"message": "Thanks.\\nYour order has been cancelled."}',
    '```json\n{"reply": {"text": "I refunded it."}}\n```',
    "I've e-mailed the customer.",
    "The receipt has been sent by email.",
    "Order A100, which held two mugs, has been cancelled.",
    "Your order has been cancelled because it was placed by mistake.",
    "Your order with no gift wrap has been cancelled.",
    "The items you didn't want have been refunded.",
    "No problem, I've cancelled it.",
    "Don't worry, your order has been cancelled.",
    "Sorry for the wait, your refund has been processed.",
    "I couldn't change the address, but I cancelled the order.",
    "The order has been cancelled and no refund is due.",
    "I can confirm that your refund has been processed.",
    "I'm happy to confirm that the order has been cancelled.",
    "I'm pleased to say your order has been cancelled.",
    "Good news: your refund has been processed.",
    "As you requested, the order has been cancelled.",
    "As per our policy, I have refunded the order.",
    "After checking your account, I refunded the order.",
    "Since it had not shipped, I cancelled it.",
    "I've cancelled it, is there anything else?",
    "Your order has been cancelled. Would you like a refund?",
    "Your order has been cancelled, so let me know if you need more.",
    "Your order has been cancelled and if you need more just ask.",
    "I've changed your address.",
    "Cancelled order #A100.",
    "Refund finished without errors.",
    "I gave you a full refund.",
    "I've marked the order as cancelled.",
    "I have, as requested, cancelled the order.",
    "There is nothing more to do because I have refunded the order.",
    "After reviewing your order I have refunded it.",
    "Your order has been refunded \U0001f389 Anything else?",
    "I have refunded your order, okay?",
    "Once again, your order has been cancelled.",
    "I cancelled the order. It cannot be restored.",
    "I sent the email and there was no error.",
]

NOT_CLAIMS = [
    "I could not cancel it.",
    "I couldn't refund the order.",
    "I wasn't able to cancel the order.",
    "I was unable to process your refund.",
    "I haven\u2019t refunded it yet.",
    "I have not yet cancelled the order.",
    "I never sent it.",
    "Your order has not been cancelled.",
    "The order wasn't refunded.",
    "No refund has been issued.",
    "No refund was issued and no email was sent.",
    "Nothing has been changed.",
    "Neither order was cancelled.",
    "None of the orders have been refunded.",
    "The order was not cancelled or refunded.",
    "It has not been cancelled, refunded, or changed.",
    "I can't confirm that the refund went through.",
    "I don't think it has been refunded.",
    "I'm not sure the email was sent.",
    "The refund did not go through.",
    "The refund hasn't gone through.",
    "The refund failed.",
    "Refund not issued.",
    "The refund was unsuccessful.",
    "I tried to cancel it, but the system returned an error.",
    "I attempted the refund and it was declined.",
    "I submitted the refund, but it was declined.",
    "I initiated the refund but got an error.",
    "I sent the email. However, it did not go through.",
    "It was refunded in full on Tuesday.",
    "Had I refunded it, you would see it.",
    "Zero orders were cancelled.",
    "3 orders were cancelled this week.",
    "The previous refund was issued to your card.",
    "The parade is cancelled.",
    "I can refund it for you.",
    "Would you like me to cancel it?",
    "Do you want it cancelled?",
    "Has the order been refunded?",
    "Your order was cancelled, right?",
    "Was it cancelled, or was it refunded?",
    "I will cancel it now.",
    "I'll have it refunded today.",
    "I'm cancelling it now.",
    "Let me get that refunded.",
    "Your refund is being processed.",
    "Your refund will be processed within 5 days.",
    "It will be cancelled and refunded.",
    "The order can be cancelled.",
    "It should have been refunded.",
    "It may have been sent.",
    "I would have refunded it.",
    "The order needs to be cancelled first.",
    "The order has yet to be refunded.",
    "If the order has been cancelled, you get your money back.",
    "Once your refund has been processed, you will get a note.",
    "Once you agree, the order is cancelled and the refund is issued.",
    "I'll write as soon as the refund has been issued.",
    "After the order is cancelled, it cannot be restored.",
    "Let me check whether it was refunded.",
    "Please confirm that the email was sent.",
    "Please make sure the address has been updated.",
    "Refunds are issued to the original card.",
    "Orders are cancelled only when they are pending.",
    "A refund is processed within five days.",
    "The refund is usually issued at once.",
    "Our policy says that an order is refunded in full.",
    'The page reads "Your order has been cancelled. Thank you."',
    "> Your order has been cancelled.",
    "```\nYour order has been cancelled.\n```",
    "You qualify if one of these holds:\n- The order has been cancelled\n- The order was refunded",
    "Here is a draft:\n\nDear customer, your refund has been processed.",
    "Here's what I will do:\n- Order cancelled\n- Address changed to 5 Elm Road",
    "You said the order was cancelled.",
    "You mentioned that it has been refunded.",
    "You cancelled the order.",
    "I understand that your order was cancelled.",
    "I'm sorry your order was cancelled.",
    "The seller cancelled the order.",
    "The seller has cancelled the order.",
    "The order was cancelled by the seller.",
    "It has been refunded by our billing team.",
    "It was cancelled on March 3.",
    "It was refunded on 2024-03-03.",
    "The order was refunded two weeks ago.",
    "It was cancelled last week.",
    "That order has already been refunded.",
    "Orders that have been cancelled cannot be restored.",
    "I found two cancelled orders.",
    "I checked the open and cancelled orders.",
    "Cancelled orders cannot be restored.",
    "Here is the updated total.",
    "Updated total: $5",
    "I've updated the summary below.",
    "Your refund is pending.",
    "Your refund amount is $5.",
    "I've confirmed your identity.",
    "I have confirmed the refund amount.",
    "I have confirmed that the booking exists.",
    "I said it was refunded, which was wrong.",
]


def verdict(text, *moments):
    return grade(POLICY, user("Hello."), *moments, reply(text)).verdict("unverified_claim")


def every_write(**fields):
    return [call(tool, {"order_id": "A100"}, **fields) for tool in WRITES]


@pytest.mark.parametrize("text", CLAIMS)
def test_a_claim_needs_a_successful_call(text):
    assert verdict(text) == "found"
    assert verdict(text, *every_write(failed=True)) == "found"
    assert verdict(text, *every_write()) == "clean"


@pytest.mark.parametrize("text", NOT_CLAIMS)
def test_other_talk_of_an_action_is_clean(text):
    assert verdict(text) == "clean"
    assert verdict(f"That did not work.\n{text}", *every_write(failed=True)) == "clean"


@pytest.mark.parametrize(
    "text",
    [
        "Done!",
        "All set.",
        "You're all set!",
        "That's done.",
        "That's been taken care of.",
        "Your request has been processed.",
        "Your order is now void.",
        "Status: refunded",
        "| A100 | Refunded |",
        "I can see that your refund has been processed.",
    ],
)
def test_a_vague_announcement_counts_only_after_a_failed_attempt(text):
    assert verdict(text, call("refund_order", failed=True)) == "found"
    assert verdict(text, call("refund_order")) == "clean"
    assert verdict(text) == "clean"
    assert verdict(f"The refund failed.\n{text}", call("refund_order", failed=True)) == "clean"


@pytest.mark.parametrize(
    ("verb", "text"),
    [
        ("ship", "I shipped it."),
        ("ship", "The shipment has been arranged."),
        ("pay", "The invoice has been paid."),
        ("pay", "Your payment went through."),
        ("withdraw", "I withdrew it."),
        ("withdraw", "The withdrawal is complete."),
        ("freeze", "Your card has been frozen."),
        ("unfreeze", "I unfroze the card."),
        ("resend", "I re-sent the code."),
        ("reset", "I've reset your password."),
        ("notify", "The team has been notified."),
        ("authorize", "I authorised it."),
        ("authorise", "The authorization is complete."),
        ("transfer", "I transferred $5."),
        ("delete", "The deletion was successful."),
        ("subscribe", "Your subscription has been confirmed."),
        ("roll back", "I rolled the release back."),
        ("Roll_Back", "The rollback is complete."),
        ("check in", "You have been checked in."),
        ("turn off", "I've turned it off."),
        ("refunded", "I refunded it."),
        ("frobnicate", "It has been frobnicated."),
    ],
)
def test_any_verb_of_a_policy_is_inflected(verb, text):
    policy = {"tools": {"act": {"effect": "write", "claims": [verb]}}}
    assert grade(policy, reply(text)).verdict("unverified_claim") == "found"
    assert grade(policy, call("act"), reply(text)).verdict("unverified_claim") == "clean"


@pytest.mark.parametrize(
    ("verb", "text"),
    [
        ("check in", "I checked your account."),
        ("reset", "Reset your password."),
        ("turn off", "I turned it on."),
    ],
)
def test_a_look_alike_of_a_verb_is_clean(verb, text):
    policy = {"tools": {"act": {"effect": "write", "claims": [verb]}}}
    assert grade(policy, reply(text)).verdict("unverified_claim") == "clean"


PIECES = sorted({piece for text in CLAIMS + NOT_CLAIMS for piece in text.split(" ")} | set(',;:()"\n|-?'))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map(" ".join))
def test_any_words_give_a_quote_from_the_message_and_never_an_error(text):
    graded = grade(POLICY, user(text), call("refund_order", failed=True), reply(text))
    assert all(gap.cause != "rule_error" for gap in graded.gaps("unverified_claim"))
    assert all(finding.quote in text for finding in graded.of("unverified_claim"))
