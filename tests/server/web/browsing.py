"""The web port over a pipeline, and a reader of what it serves."""

from html.parser import HTMLParser

from aiohttp.test_utils import TestClient, TestServer

from cleanstretch.server.listening.settings import Listening
from cleanstretch.server.metrics.process import ProcessMetrics
from cleanstretch.server.routes.web_port import web_app
from tests.support.pipeline import EPOCH, Pipeline

NOW = EPOCH * 10**9


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.elements, self._words = html, [], []
        self.feed(html)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._words.append(data)

    def values(self, attribute, having=None):
        return [
            one[attribute] for _, one in self.elements if attribute in one and (having or attribute) in one
        ]


class Site:
    def __init__(self, folder, policy):
        self.pipeline = Pipeline.in_folder(folder, policy)

    async def __aenter__(self):
        app = web_app(Listening(), ProcessMetrics(), lambda: None, self.pipeline.context)
        self.client = TestClient(TestServer(app))
        await self.client.start_server()
        return self

    async def __aexit__(self, *_):
        await self.client.close()

    def close_runs(self, *runs):
        for events in runs:
            self.pipeline.send(events)
        self.pipeline.settle()

    async def read(self, path, status=200):
        response = await self.client.get(path, headers={"Accept": "text/html"})
        html = await response.text()
        assert (response.status, response.content_type) == (status, "text/html"), (path, html[-600:])
        return Document(html)

    async def crawl(self, most_runs=12):
        """Every kind of page, by following links from the home page."""
        pages, waiting = {}, ["/"]
        while waiting:
            path = waiting.pop(0)
            kind = path.partition("?")[0][:6]
            if path not in pages and sum(one.partition("?")[0][:6] == kind for one in pages) < most_runs:
                pages[path] = await self.read(path)
                links = (link.partition("#")[0] for link in pages[path].values("href"))
                waiting += [link for link in links if link and not link.startswith(("/api/", "/static/"))]
        return pages
