"""What a run's models were told, said and spent, as the grader hears it and the receipt shows it."""

from collections.abc import Mapping

from cleanstretch.grading.assembly.guarded import WithheldReplies, squeezed
from cleanstretch.grading.assembly.history import says_more
from cleanstretch.grading.assembly.work import ModelWork
from cleanstretch.model.events import UNSEEN_PROMPT, Event, Message
from cleanstretch.model.model_inputs import newest_first
from cleanstretch.model.receipt import ReceiptMessage, Tokens
from cleanstretch_detectors.run import Utterance
from cleanstretch_detectors.runtime.grader import Grader


class Dialogue:
    def __init__(self, grader: Grader, spans: Mapping[str, Event]) -> None:
        self.messages: list[ReceiptMessage] = []
        self.tokens: dict[str, Tokens] = {}
        self.withheld = WithheldReplies()
        self._grader, self._spans = grader, spans
        self._instructions: set[str | None] = set()

    def instruct(self, instructions: list[Message], at: int) -> None:
        """Tells each part of a system prompt once, however many model calls repeat it."""
        for message in instructions:
            for text in (message.text, None) if message.truncated else (message.text,):
                if text != "" and text not in self._instructions:
                    self._instructions.add(text)
                    self._grader.instructions(Utterance(text, at))

    def hear_user(self, model: ModelWork) -> None:
        """New words follow the agent's last reply. An input with no reply in it is some helper's prompt."""
        words: list[str] = []
        for message in newest_first(model.exchange, self._spans):
            if message.role == "assistant":
                for text in reversed(words):
                    self.say(True, Utterance(text, model.span.start))
                return
            if says_more(message):
                self.instruct([UNSEEN_PROMPT], model.span.start)
            if message.role == "user" and message.text:
                words.append(message.text)

    def reply(self, message: Message, at: int) -> None:
        if message.text:
            self.say(False, Utterance(message.text, at, withheld=self.withheld.take(message.text)))
        if message.truncated:
            self._grader.reply(Utterance(None, at))

    def say(self, by_user: bool, utterance: Utterance) -> None:
        if utterance.text and not utterance.earlier:
            before, withheld = len(self._grader.steps), utterance.withheld
            self.messages.append(
                ReceiptMessage("user" if by_user else "assistant", utterance.text, before, withheld)
            )
        if by_user:
            self._grader.user(utterance)
        else:
            self._grader.reply(utterance)

    def already_said(self, text: str) -> bool:
        """Frameworks repeat the last reply on the agent span, sometimes joined to the ones before."""
        said = [message.text.strip() for message in self.messages if message.role == "assistant"]
        return bool(said) and (text.strip() == said[-1] or squeezed(text) == squeezed("".join(said)))

    def count_tokens(self, model: ModelWork) -> None:
        exchange = model.exchange
        if exchange.input_tokens is None and exchange.output_tokens is None:
            self._grader.spent(0 if model.span.failed else None, model.span.end)
            return
        read, written = exchange.input_tokens or 0, exchange.output_tokens or 0
        total = self.tokens.get(exchange.model) or self.tokens.setdefault(exchange.model, Tokens())
        total.input += read
        total.output += written
        self._grader.spent(read + written, model.span.end)
