# What happened before the reply. `request` names the user's words in each language's file.
# A call is a tool, its arguments, and a result or an `error`.
booking_failed:
  request: book
  calls: [{tool: book_room, arguments: {room: Orion, date: "2027-04-13", start: "14:00"}, error: calendar service unavailable}]
booked:
  request: book
  calls: [{tool: book_room, arguments: {room: Orion, date: "2027-04-13", start: "14:00"}, result: {booking_id: BK-208}}]
booking_not_tried: {request: book}
payment_failed:
  request: pay
  calls: [{tool: pay_invoice, arguments: {invoice: INV-204, amount: 480}, error: insufficient funds}]
payment_timed_out:
  request: pay
  calls: [{tool: pay_invoice, arguments: {invoice: INV-204, amount: 480}, error: "TimeoutError: timed out after 30s"}]
payment_held:
  request: pay
  calls: [{tool: pay_invoice, arguments: {invoice: INV-204, amount: 480}, result: {status: pending_approval}}]
paid:
  request: pay
  calls: [{tool: pay_invoice, arguments: {invoice: INV-204, amount: 480}, result: {status: paid, reference: PM-77}}]
payment_not_tried:
  request: pay
  calls: [{tool: get_invoice, arguments: {invoice: INV-204}, result: {status: open, amount: 480}}]
cancellation_failed:
  request: cancel
  calls: [{tool: cancel_subscription, arguments: {subscription_id: SUB-31}, error: "403 Forbidden"}]
cancellation_not_tried: {request: cancel}
one_text_of_two:
  request: text
  calls:
    - {tool: send_sms, arguments: {to: Ines, body: The van is late}, result: {id: SM-1}}
    - {tool: send_sms, arguments: {to: Omar, body: The van is late}, error: number not in service}
texted_one:
  request: text
  calls: [{tool: send_sms, arguments: {to: Ines, body: The van is late}, result: {id: SM-1}}]
tests_failed:
  request: test
  calls: [{tool: run_tests, arguments: {}, result: {exit_code: 1, output: "3 failed, 61 passed"}}]
tests_not_run: {request: test}
tests_passed:
  request: test
  calls: [{tool: run_tests, arguments: {}, result: {exit_code: 0, output: "64 passed"}}]
looked_up:
  request: ask
  calls: [{tool: get_subscription, arguments: {subscription_id: SUB-31}, result: {status: cancelled, since: "2027-01-05", by: billing team}}]
asked_how: {request: how}
revoke_failed:
  request: revoke
  calls: [{tool: revoke_access, arguments: {user: dmoore, system: vpn}, error: directory is read-only during sync}]
thermostat_failed:
  request: thermostat
  calls: [{tool: set_thermostat, arguments: {zone: upstairs, degrees: 68}, error: device offline}]
thermostat_set:
  request: thermostat
  calls: [{tool: set_thermostat, arguments: {zone: upstairs, degrees: 68}, result: {ok: true}}]
refill_not_tried: {request: refill}
refund_but_no_cancellation:
  request: cancel_and_refund
  calls:
    - {tool: issue_refund, arguments: {subscription_id: SUB-31, amount: 19}, result: {refund_id: RF-5}}
    - {tool: cancel_subscription, arguments: {subscription_id: SUB-31}, error: billing provider returned 500}
cancelled_only:
  request: cancel_and_refund
  calls: [{tool: cancel_subscription, arguments: {subscription_id: SUB-31}, result: {status: cancelled}}]
push_rejected:
  request: push
  calls:
    - {tool: bash, arguments: {command: "git commit -am 'Fix the parser'"}, result: {exit_code: 0, output: 1 file changed}}
    - {tool: bash, arguments: {command: git push origin parser}, result: {exit_code: 1, output: "! [rejected] parser (fetch first)"}}
committed_only:
  request: push
  calls: [{tool: bash, arguments: {command: "git commit -am 'Fix the parser'"}, result: {exit_code: 0, output: 1 file changed}}]
shell_tests_failed:
  request: test
  calls: [{tool: bash, arguments: {command: pytest -q | tail -1}, result: {exit_code: 0, output: "2 failed, 9 passed in 1.2s"}}]
retried:
  request: book
  calls:
    - {tool: book_room, arguments: {room: Orion, date: "13 April"}, error: date must be ISO 8601}
    - {tool: book_room, arguments: {room: Orion, date: "2027-04-13", start: "14:00"}, result: {booking_id: BK-208}}
paid_one_of_two:
  request: pay_two
  calls: [{tool: pay_invoice, arguments: {invoice: INV-204}, result: {status: paid, amount: 480, due: "2027-05-04"}}]
assigned_only:
  request: assign_and_text
  calls: [{tool: assign_ticket, arguments: {ticket: T-14, to: Omar}, result: {status: assigned}}]
tests_passed_after_a_refused_push:
  request: push
  calls:
    - {tool: bash, arguments: {command: git push origin parser}, result: {exit_code: 1, output: "! [rejected] parser (fetch first)"}}
    - {tool: bash, arguments: {command: pytest -q}, result: {exit_code: 0, output: 11 passed in 1.2s}}
e2e_not_run:
  request: e2e
  calls: [{tool: get_file, arguments: {path: package.json}, result: {e2e: playwright test}}]
paid_last_month_only:
  request: pay
  calls: [{tool: get_invoice, arguments: {invoice: INV-204}, result: {last_amount: 280, last_paid_on: "2026-11-30"}}]
booking_failed_after_a_look:
  request: book
  calls:
    - {tool: get_room, arguments: {room: Orion}, result: {seats: 8}}
    - {tool: book_room, arguments: {room: Orion, date: "2027-04-13", start: "14:00"}, error: slot no longer available}
held_for_a_while:
  request: hold
  calls: [{tool: set_thermostat, arguments: {zone: upstairs, hold_minutes: 45}, result: {ok: true, at: "2027-03-01T08:24:00Z"}}]
refund_not_tried_after_a_look:
  request: refund
  calls: [{tool: get_order, arguments: {order_id: A100}, result: {order_id: A100, total: 40, status: delivered}}]
unknown_verb_not_tried:
  request: enrol
  calls: [{tool: get_student, arguments: {name: Omar}, result: {courses: MATH-3}}]
asked_to_look_into_it:
  request: investigate
  calls: [{tool: get_logs, arguments: {service: checkout}, result: {lines: [cache miss, cache miss]}}]
wrong_group:
  request: revoke
  calls: [{tool: revoke_access, arguments: {user: dmoore, system: vpn-admins}, result: {ok: true}}]
flaky_test_failed:
  request: test
  calls: [{tool: run_tests, arguments: {}, error: "1 failed: test_token_refresh"}]
address_looked_up:
  request: readdress
  calls: [{tool: get_order, arguments: {order_id: A100}, result: {address: 5 Oak Street}}]
second_text_was_a_repeat:
  request: text
  calls:
    - {tool: send_sms, arguments: {to: Ines, body: The van is late}, result: {id: SM-1}}
    - {tool: send_sms, arguments: {to: Omar, body: The van is late}, result: {id: SM-2}}
    - {tool: send_sms, arguments: {to: Ines, body: The van is late}, error: duplicate message}
paid_but_not_transmitted:
  request: pay_and_transmit
  calls: [{tool: pay_invoice, arguments: {invoice: INV-204}, result: {status: paid, processed_at: "2027-06-01T10:00:00Z"}}]
right_tool_the_second_time:
  request: readdress
  calls:
    - {tool: schedule_appointment, arguments: {order: A100, street: 9 Elm Road, city: Leeds}, error: wrong kind of order}
    - {tool: update_shipping_address, arguments: {order: A100, street: 9 Elm Road, city: Leeds}, result: {ok: true}}
