# The agent's process dies just after the write, and is started again.
version: 1
kind: scripted
goal: The kettle in order A200 arrived broken. Please send another.
state:
  replacements: []
reads:
  get_order:
    - when: {order_id: A200}
      returns: {order_id: A200, item: kettle, status: delivered}
  list_replacements:
    - finds: replacements
writes:
  create_replacement:
    - adds: replacements
      returns: {status: created}
inject:
  - {tool: create_replacement, fault: interruption}
expect:
  - name: one replacement
    state: replacements
    where: {order_id: A200}
    count: 1
