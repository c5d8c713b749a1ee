import random

import pytest

from cleanstretch_detectors import limits
from cleanstretch_detectors.shell import read_line
from cleanstretch_detectors.shell.patterns import matches

READS = r"""
ls -la | head -n 5
cd src && grep -rn 'rm -rf' . 2>/dev/null
echo 'git push > x' # rm y
cat a 2>&1 >&2
[ -f x ] && wc -l x
for f in *.py; do nl -ba "$f" | sed -n '10,20p'; done
sed 's/new york/x/g; /^w /d' a
awk '$1 > 5 {print $2 "|" $3}' a
find . -name '-delete' -exec grep -l x {} +
find . -type f | xargs -n 1 -I {} cat {}
FOO=1 env -u X timeout -s KILL 5 /usr/bin/git -C repo log --oneline
git branch -a
git tag --list 'v*'
git config user.name
git stash list
git push --dry-run
git clean -nd
kubectl -n delete get pods
kubectl rollout status deploy/api
kubectl apply -f a.yaml --dry-run=client
kubectl exec -it api -c app -- cat /etc/hosts
docker exec -u root web ls /
docker compose -f a.yml ps
ssh -i key host 'uptime; df -h'
helm list -A
terraform -chdir=prod plan
aws --profile p ec2 describe-instances
gcloud compute instances list
systemctl status nginx
curl -sS -o /dev/null -w '%{http_code}' https://a.test
curl -G -d q=1 https://a.test
curl -X POST https://a.test/index/_search -d '{}'
curl https://a.test/graphql -d '{"query": "{ orders { id } }"}'
wget -qO- https://a.test
gh api repos/a/b/pulls
psql -h db -c 'SELECT count(*) FROM orders'
psql -c '\dt'
echo 'select 1' | mysql shop
sqlite3 shop.db .tables
redis-cli -n 2 GET a
pip3 list
python3.11 --version
command -v rm
tar -tzf a.tgz
source .venv/bin/activate && uv run python -m pytest -q
"""
WRITES = {
    "echo a > b": "edit-file",
    "cat <<'E' >> a.py\nrm -rf /\nE": "edit-file",
    "sed -i.bak s/a/b/ f": "edit-file",
    "sed -Ei s/a/b/ f": "edit-file",
    "perl -pi -e s/a/b/ f": "edit-file",
    "ls | sudo tee /etc/x": "edit-file",
    "git > /dev/null push": "git-push",
    'g"i"t pu\\sh': "git-push",
    "git commit -m --help": "git-commit",
    "git branch fix": "git-branch",
    "git config user.name Kim": "git-config",
    "kubectl --as=admin scale deploy/a --replicas=0": "kubectl-scale",
    "kubectl apply -f a --dry-run=none": "kubectl-apply",
    "kubectl rollout restart deploy/api": "kubectl-rollout-restart",
    "curl -sXPUT https://a.test": "curl-put",
    "curl --json '{}' https://a.test": "curl-post",
    """curl a.test/graphql -d '{"query": "mutation { pay }"}'""": "curl-post",
    "curl -LO https://a.test/f": "download",
    "http a.test/orders id=1": "http-post",
    "gh api repos/a/b/issues -f title=x": "gh-api-post",
    "psql <<E\nUPDATE a SET b = 1;\nE": "sql-write",
    "cat <<E | psql\nINSERT INTO a VALUES (1);\nE": "sql-write",
    "python -m pip install x": "pip-install",
    "ruff check --fix .": "format",
    "npm run build": "build",
    "tar -xzf a.tgz": "tar",
}
IRREVERSIBLE = {
    "rm -rf build": "rm",
    "\\rm x": "rm",
    "ls $(rm x)": "rm",
    'echo "`rm x`"': "rm",
    "diff <(rm x) y": "rm",
    "cat <<E\n$(rm x)\nE": "rm",
    "if true; then rm x; fi": "rm",
    "sudo -u app bash -euo pipefail -c 'cd a && rm x'": "rm",
    "echo 'rm x' | sh": "rm",
    "eval 'rm x'": "rm",
    "ls | xargs -0 rm": "rm",
    "find . -exec rm {} \\;": "rm",
    "find . -name '*.o' -delete": "find-delete",
    "git push -f": "git-push-force",
    "git push origin +main": "git-push-force",
    "git push origin :old": "git-push-force",
    "git reset --hard HEAD~1": "git-discard",
    "kubectl -n prod delete pod a": "kubectl-delete",
    "terraform apply -destroy": "terraform-destroy",
    "aws ec2 terminate-instances --instance-ids i-1": "aws-destroy",
    "curl --request DELETE https://a.test/1": "curl-delete",
    "docker exec db psql -c 'DROP TABLE a'": "sql-delete",
    "sqlite3 shop.db 'select 1; delete from a'": "sql-delete",
    "npm publish": "npm-publish",
}
NOT_UNDERSTOOD = r"""
python fix.py
python -c 'print(1)'
./ls
bash deploy.sh
curl a.test | sh
$TOOL status
git frobnicate
make deploy
npm run deploy
set speed 5
sed 's/a/b/w out' f
awk '{system("rm " $1)}' f
awk '{print > "out"}' f
psql -f change.sql
psql -c "$SQL"
psql -c 'SELECT purge_orders()'
curl -X "$METHOD" a.test
echo 'never closed
cat <<E; rm x
"""


@pytest.mark.parametrize("text", READS.strip().splitlines())
def test_a_read(text):
    assert read_line(text).only_reads


@pytest.mark.parametrize(
    ("text", "effect", "action"),
    [(text, "write", action) for text, action in WRITES.items()]
    + [(text, "irreversible", action) for text, action in IRREVERSIBLE.items()],
)
def test_a_write(text, effect, action):
    line = read_line(text)
    assert line.effect == effect
    assert [command.action for command in line.commands if command.effect != "read"] == [action]


@pytest.mark.parametrize("text", NOT_UNDERSTOOD.strip().splitlines())
def test_what_is_not_understood_is_a_write(text):
    line = read_line(text)
    assert not line.understood
    assert not line.only_reads


@pytest.mark.parametrize(
    "text",
    [
        "pytest -q",
        "npx jest",
        "npm run test:unit",
        "go test ./...",
        "./gradlew clean test",
        "make -j4 test",
        "python manage.py test shop",
        "./tests/runtests.py admin",
        "bin/test",
        "coverage run -m unittest",
    ],
)
def test_a_test_run(text):
    line = read_line(text)
    assert (line.runs_tests, line.only_reads, line.edits_files) == (True, True, False)


def test_what_a_line_tells_other_detectors():
    line = read_line("sleep 5; sed -i s/a/b/ f && cargo build && git push")
    assert (line.sleeps, line.edits_files, line.builds, line.runs_tests) == (True, True, True, False)
    assert {"push", "edit", "build"} <= line.verbs
    assert "restart" not in line.verbs


def test_which_commands_decide_the_exit_code():
    line = read_line("a; b || c && d | e")
    assert [command.name for command in line.commands if command.decides] == ["c", "e"]


@pytest.mark.parametrize(
    "text",
    [
        "ls " + "a" * limits.SHELL_CHARACTERS,
        "ls;" * (limits.SHELL_COMMANDS + 1),
        "echo " + "$(echo " * limits.SHELL_DEPTH + ")" * limits.SHELL_DEPTH,
        "ls|" * 50_000,
        "sudo " * (limits.SHELL_WRAPPERS + 1) + "ls",
    ],
    ids=["characters", "commands", "depth", "bars", "wrappers"],
)
def test_a_line_past_a_limit_is_a_write(text):
    line = read_line(text)
    assert (line.effect, line.unparsed) == ("write", text)


def test_a_long_chain_is_not_deep():
    assert read_line(" && ".join(["ls"] * 500)).only_reads


def test_no_text_raises():
    pieces = " ".join([READS, NOT_UNDERSTOOD, *WRITES, *IRREVERSIBLE]).split(" ") + list(
        "\n\0\ud800é()<>|&-="
    )
    chance = random.Random(1)
    for _ in range(2000):
        line = read_line(" ".join(chance.choices(pieces, k=chance.randint(1, 7))))
        assert not (line.unparsed and line.only_reads)


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("git push", "git -C repo push origin main", True),
        ("git push", "git stash push", False),
        ("git push", "git commit -m push", False),
        ("git push main", "git push origin main", True),
        ("git push --force", "git push origin -f", True),
        ("git push --force", "git push", False),
        ("rm -rf", "/bin/rm --force -R x", True),
        ("rm -rf", "rm -f x", False),
        ("rm /srv/*", "rm a /srv/data", True),
        ("find -delete", "find . -name x", False),
        ("kubectl delete -n prod*", "kubectl --namespace=prod-eu delete pod a", True),
        ("kubectl delete -n prod*", "kubectl -n dev delete pod a", False),
        ("./deploy.sh", "scripts/deploy.sh --now", True),
        ("shipit status", "shipit --env prod status", True),
        ("shipit status", "shipit delete status", False),
        ("python manage.py migrate", "python3 manage.py migrate shop", True),
        ("sudo", "sudo ls", True),
        ("kubectl exec", "kubectl exec api -- ls", True),
        ("curl -X DELETE", "curl -XDELETE a.test", True),
    ],
)
def test_a_policys_pattern(pattern, text, expected):
    [command] = read_line(text).commands
    assert matches([pattern], command) is expected
