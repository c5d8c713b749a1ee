import pytest

from cleanstretch.ledger.evidence.outline import outline_of


@pytest.mark.parametrize(
    ("template", "values"),
    [
        ("You are helping {}. Always read the order.", ["Ada", "Ravi Rao", "Dr. Li", "John D", "Jan de Wit"]),
        ("It is {}. Always read the order.", ["March 3", "Dec. 3, 2026", "2026-03-01T09:30Z", "9:30 PM"]),
        ("Be brief. Write to {} when done.", ["ada@shop.example", "+44 20 7946 0000", "<email:9fe1>"]),
        (
            "Be brief.\n\n## Retrieved context\n\n{}\n\n## Rules\nBe kind.",
            ["Lids melt.", "1. Do not wash.\n2. Dry."],
        ),
        (
            "Use the <docs> below. <docs>{}</docs> Be brief.",
            ["Never boil it.", "<doc>One</doc>\n<doc>Two</doc>"],
        ),
        ("Nous sommes le {}. Lis la commande.", ["lundi 2 mars 2026", "vendredi 1er août 2026"]),
        ("Hoy es {}.", ["lunes, 2 de marzo de 2026", "sábado, 11 de julio de 2026"]),
        ("Be brief.\nCurrent time: {}", ["4/5/26 09:30", "Monday, 2 March", "noon"]),
        ("Be brief.{}Be kind.", [" ", "\n", "\r\n\r\n  "]),
        ("你是客服。今天是{}。先查订单。", ["2026年3月1日", "2026年12月25日"]),
    ],
)
def test_what_is_filled_in_leaves_no_trace(template, values):
    assert len({outline_of(template.format(value)) for value in values}) == 1


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("Rules:\n1. {} read the order.", "Always", "Never"),
        ("Be brief.\n- Use the knowledge base first\n- {} read the order", "Always", "Never"),
        ("Be brief\nRead the order history first\nRefunds need {}", "a receipt", "nothing"),
        ("Never refund more than ${}.", "50", "50,000"),
        ("Rule: {} read the order.", "Always", "Never"),
        ("Do {}refund unread orders.", "NOT ", ""),
        ("Context: you run a shop. Refunds {} a receipt.", "need", "never need"),
        ("Be brief.\nContext: lids melt. {}", "Always read first.", "Refund at once."),
        ("Be brief.\nSources:\n- Lids melt.\n\nRefunds need {}.", "a receipt", "nothing"),
        ("Use the <docs> below. {} <docs>Lids melt.</docs>", "Read first.", "Refund at once."),
        ("你是客服。{}。", "先查订单", "立即退款"),
    ],
)
def test_a_changed_instruction_does(template, one, other):
    assert outline_of(template.format(one)) != outline_of(template.format(other))
