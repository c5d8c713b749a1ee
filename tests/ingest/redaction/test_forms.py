"""Secrets as people and programs write them. In a form, § is the value and ¤ is the name."""

import json
import random
import re
import string

import pytest
import sqlglot

from cleanstretch.ingest.redaction import Redactor
from cleanstretch.model.events import Call, Event
from cleanstretch.model.policy.privacy import Redaction
from cleanstretch_detectors.run import Query

REDACTOR = Redactor(Redaction(fields=["ssn"]), b"key")
TOKEN = re.compile("redacted_[a-p]{20}")
NAMES = [
    "password", "Password", "DB_PASSWORD", "newPassword", "password_confirmation", "passwd", "Pwd", "SMTP_PASS",
    "client_secret", "apiKey", "SECRET_KEY_BASE", "GITHUB_TOKEN", "Passwort", "contraseña", "password2",
]  # fmt: skip
NAMED = [
    "¤=§", "¤ = §", "¤: §", "¤ := §", "export ¤=§", "ENV ¤=§", "- ¤=§", "¤=§ ./run", "¤=§;make", "¤=§ && make",
    "**¤:** §", "**¤**: §", "*¤*: §", "- **¤:** `§`", "`¤`: `§`", "¤: **§**", "__¤:__ §", "<b>¤:</b> §<br>",
    "<¤>§</¤>", '<ns:¤ Type="text">§</ns:¤>', "<¤>\n  §\n</¤>", "<¤><![CDATA[§]]></¤>", '<db ¤="§"/>',
    '<add key="¤" value="§"/>', "<name>¤</name>\n<value>§</value>", "<key>¤</key>\n<string>§</string>",
    '<input name="¤" type="text" value="§">', "<tr><td>¤</td><td>§</td></tr>", "| ¤ | § |",
    "- name: ¤\n  value: §", "got {'name': '¤', 'value': '§'}", "ParameterKey=¤,ParameterValue=§",
    "ssm put-parameter --name /app/¤ --value §", "¤:\n  §", "¤: |\n  §", "¤=${¤:-§}",
    "¤=b'§'", "¤ = N'§'", '¤=r"§"', '¤: str = "§"', "¤=SecretStr('§')", "config['¤'] = '§'", "'¤' => '§'",
    'setenv("¤", "§")', 'body was "{\\"¤\\": \\"§\\"}"', "¤=“§”", "login(user=bob, ¤=§)", "\\n¤=§\\n",
    "Server=db;¤=§;Port=1", "Driver=x;¤={§};", "https://example.com/in?user=bob&¤=§&next=1",
    "next=%2Fin%3F¤%3D§%26a%3D1", "my ¤ is §.", "The ¤ for bob is §", "Your ¤ has been reset to §.",
    "id,¤,role\n1,§,admin", "| user | ¤ |\n|---|---|\n| bob | § |", " id | ¤ \n----+----\n  1 | § \n(1 row)",
    "&lt;¤&gt;§&lt;/¤&gt;", "\\u003c¤\\u003e§\\u003c/¤\\u003e", '<entry key="¤">§</entry>', "### ¤\n§",
    'name="¤"\r\n\r\n§\r\n--part', "¤:\n\n**§**", "¤: !!str §", '¤: ["§"]', "the ¤, §, was set",
    "\x1b[1m¤:\x1b[0m §",
]  # fmt: skip
UNNAMED = [
    "app --password §", "app --password=§ -v", "app --db-password '§'", "gh --token §", "keytool -storepass §",
    "mysql -u root -p§ shop", "mysqldump -p'§' shop", "sshpass -p § ssh db", "docker login -u bob -p § hub",
    "redis-cli -h cache -a § ping", "sqlcmd -S db -U sa -P '§'", "curl -su bob:§ https://example.com",
    "curl --user 'bob:§' https://example.com", "echo '§' | docker login -u bob --password-stdin",
    "echo § | sudo -S ls", "echo 'bob:§' | chpasswd", "openssl rsa -passin pass:§", "htpasswd -bc users bob §",
    "machine example.com login bob password §", "requirepass §", "aws configure set aws_secret_access_key §",
    "log in with password §", "set the password to §", "user.setPassword(\"§\")", "get(url, auth=('bob', '§'))",
    "postgres://app:§@db/shop", "app:§@tcp(db:3306)/shop", "jdbc:oracle:thin:app/§@db", "密码是§",
    "Cookie: theme=dark; session=§; lang=en", "Set-Cookie: sid=§; Path=/; HttpOnly", "a=1; JSESSIONID=§",
    "curl --cookie 'a=1; auth_id=§' https://example.com", "cookies={'theme': 'dark', 'sessionid': '§'}",
    "psql -c \"INSERT INTO users (name, password) VALUES ('bob', '§')\"",
    "net user bob § /add", "Login: bob / §", "my pw is §", "psk=§", 'curl -b "sid=§" https://example.com',
    "SET PASSWORD FOR 'bob'@'%' = '§'", "CALL set_password('bob', '§')",
    "Select one from the list. The password: §",
    "docker login --password-stdin <<EOF\n§\nEOF", "sudo -S ls <<< '§'", "chpasswd <<-'END'\n\tbob:§\n\tEND",
    "cat <<EOF > /run/secrets/db\n§\nEOF", "cat > db_password.txt <<EOF\n§\nEOF", "echo '§' > ~/.vault_pass",
    "echo § | sudo tee /etc/app/token", "printf '%s' '§' | gh secret set NPM", "gh secret set DEPLOY --body '§'",
    "echo -n § | docker secret create db -", "db.internal:5432:shop:app:§", "ssh-keygen -t rsa -N '§' -f key",
    "lftp -u bob,§ example.com", 'smtp.login("bob", "§")', "the password should be §", "my password's §",
    "change my password from § to §.", "Wrong password provided: §", "The secret code is §",
    '<property name="password"><value>§</value></property>',
    "psql -c \"INSERT INTO users (name, password) SELECT 'bob', '§' WHERE NOT EXISTS (SELECT 1)\"",
]  # fmt: skip
STATEMENTS = [
    "BEGIN; INSERT INTO users (name, password) VALUES ('bob', '§'); COMMIT",
    "INSERT OR REPLACE INTO users (name, password) VALUES ('bob', '§')",
    "INSERT IGNORE INTO users (`name`, `password`) VALUES (\"bob\", \"§\")",
    "INSERT INTO users (password, n) VALUES (SHA2('§', 256), 1)",
    'UPDATE users SET password = "§" WHERE id = 1',
    "UPDATE users SET password = SHA2('§', 256), n = 2 WHERE id = 1",
    "UPDATE users SET pwd = N'§' WHERE id = 1",
    "UPDATE users SET password = $$§$$ WHERE id = 1",
    "INSERT INTO settings (name, value) VALUES ('theme', 'dark'), ('smtp_password', '§')",
    "UPDATE settings SET value = '§' WHERE name = 'api_key'",
    "CREATE USER 'bob'@'%' IDENTIFIED WITH caching_sha2_password BY '§'",
    "GRANT ALL ON shop.* TO bob IDENTIFIED BY '§'",
    "ALTER ROLE bob WITH ENCRYPTED PASSWORD '§'",
    "CREATE LOGIN bob WITH PASSWORD = '§'",
    "INSERT INTO users (name, password, n) SELECT 'bob', SHA2('§', 256), 1 FROM staff WHERE role = 'admin'",
    "INSERT INTO users (name, password) SELECT 'al', '§' UNION ALL SELECT lower('Bob'), '§'",
    "SELECT '§' AS password, 'bob' AS name FROM staff",
    "UPDATE users SET (name, password) = ('bob', '§') WHERE id = 1",
]  # fmt: skip
OBJECTS = [
    {"name": "DB_PASSWORD", "value": "§"},
    [{"Value": "§", "Key": "api_key"}],
    {"ParameterKey": "DBPassword", "ParameterValue": "§"},
    {"selector": "input[name='password']", "value": "§"},
    {"element": "Password field", "text": "§"},
    {"name": "ssn", "value": "§"},
    {"user": "bob", "pass": "§"},
    {"pwd": "§"},
    {"SecretString": "§"},
    {"headers": [["X-Api-Key", "§"], ["Accept", "text/html"]]},
    {"Cookie": "theme=dark; session=§"},
    {"cookies": {"theme": "dark", "sid": "§"}},
    {"cookies": [{"name": "sessionid", "value": "§", "domain": "example.com"}]},
    ["app", "--password", "§", "--verbose"],
    ["mysql", "-u", "root", "-p§"],
    ["curl", "-u", "bob:§", "https://example.com"],
    {"columns": ["id", "password"], "rows": [[1, "§"]]},
    [["id", "user", "password"], [1, "bob", "§"]],
    {"sql": "UPDATE users SET password = ? WHERE id = ?", "params": ["§", 7]},
    {"sql": "INSERT INTO users (id, password) VALUES ($1, $2)", "params": [7, "§"]},
    {"sql": "UPDATE users SET password = :p WHERE id = :id", "params": {"p": "§", "id": 7}},
]
SURROUNDINGS = ["{}", "Done.\n{}\nNext step", "```\n{}\n```", "é ✓\r\n{}\r\n"]


def through(value):
    """As a tool's result, so that the prefilter must let it through too."""
    return REDACTOR.event(Event("t", "s", call=Call(result=value))).call.result


def secret(chance, symbols="!#*+-_^~"):
    head, tail = ("".join(chance.choices(string.ascii_letters + string.digits, k=5)) for _ in range(2))
    return f"{head}{chance.choice(['', *symbols])}{chance.choice('aZ')}{chance.randrange(10)}{tail}"


@pytest.mark.parametrize("form", NAMED + UNNAMED + STATEMENTS)
def test_the_value_and_nothing_else_is_replaced(form):
    chance = random.Random(form)
    for name in NAMES if "¤" in form else [""] * 8:
        value = secret(chance, "" if "SESSIONID" in form else "!#*+-_^~")
        text = chance.choice(SURROUNDINGS).format(form).replace("¤", name)
        redacted = through(text.replace("§", value))
        assert redacted == text.replace("§", REDACTOR.token(value))
        assert through(redacted) == redacted
        assert value not in through(json.dumps({"output": text.replace("§", value)}))


@pytest.mark.parametrize("form", OBJECTS, ids=json.dumps)
def test_a_value_whose_name_stands_in_another_field(form):
    value = secret(random.Random(str(form)))
    sent, expected = (
        json.loads(json.dumps(form).replace("\\u00a7", one)) for one in (value, REDACTOR.token(value))
    )
    assert through(sent) == expected


@pytest.mark.parametrize(
    "value",
    ["$Hunter22x", "$ecret", "@dmin2024", ":x9Colon", "ab(c)d[1]{x}", "Tr0ub[4]dor", "(x9)yz", "a<b>9c", "x9,y;Z&1",
     "it's9ok", "p\\x9w", "swordfish", "100%9a", "x9" * 400],
)  # fmt: skip
@pytest.mark.parametrize("form", ["password: §", "DB_PASSWORD=§\nPORT=1", "app --password § -v", "(pwd=§)"])
def test_a_value_with_any_characters_is_replaced_whole(form, value):
    assert through(form.replace("§", value)) == form.replace("§", REDACTOR.token(value))


@pytest.mark.parametrize("value", ["swordfish", "Marmalade", "letmein"])
@pytest.mark.parametrize(
    "form",
    ["my password is §", "The wifi password is §, can you save it?", "Bob's password is § and it fails",
     "The password for bob is: §.", "Your password has been reset to §. Log in now."],
)  # fmt: skip
def test_a_plain_word_that_a_sentence_gives_as_the_password(form, value):
    assert through(form.replace("§", value)) == form.replace("§", REDACTOR.token(value))


@pytest.mark.parametrize(
    ("form", "value"),
    [("token=§", "k9x2m"), ("/in?token=§&a=1", "ab12cd"), ("token: §", "s3cr3t"), ("TOKEN=§", "swordfish"),
     ("user=bob&pass=§", "swordfish")],
)  # fmt: skip
def test_a_short_token(form, value):
    assert through(form.replace("§", value)) == form.replace("§", REDACTOR.token(value))


@pytest.mark.parametrize("form", ["passphrase: §\nuser: bob", "Server=db;Password=§;Port=1"])
def test_a_value_of_several_words_is_replaced_whole(form):
    value = "correct horse battery staple"
    assert through(form.replace("§", value)) == form.replace("§", REDACTOR.token(value))


@pytest.mark.parametrize("lead", ["\\n", "\\t", "%20", "%3D", "%0A", "%2520", "\\u00a0", "\\x20", "\x1b[31m"])
@pytest.mark.parametrize("separator", ["", " ", "%20", "+", "\u2009", " - "])
def test_a_card_after_an_escape(lead, separator):
    card = separator.join(["4111", "1111", "1111", "1111"])
    assert through(f"card{lead}{card}") == f"card{lead}{REDACTOR.token('4111111111111111')}"


@pytest.mark.parametrize("statement", STATEMENTS[:8])
def test_a_statement_stays_parseable(statement):
    dialect = "mysql" if "IGNORE" in statement else "postgres" if "$$" in statement else "sqlite"
    assert all(sqlglot.parse(through(statement.replace("§", "x9 y")), dialect))


@pytest.mark.parametrize("keys", [("0", "1"), ("1", "2")])
def test_a_database_spans_positional_parameter(keys):
    query = Query(
        "UPDATE users SET password = %s WHERE id = %s", parameters=dict(zip(keys, "x7", strict=True))
    )
    redacted = REDACTOR.event(Event("t", "s", query=query)).query
    assert list(redacted.parameters.values()) == [REDACTOR.token("x"), "7"]


@pytest.mark.parametrize(
    "clean",
    [
        "password = getpass()\nself.password = password\nconnect(user=user, password=password)",
        "password = os.environ['DB_PASSWORD']\napi_key = settings.API_KEY\nsecret = load_secret(name)",
        "def login(user: str, password: str, api_key: Optional[str] = None):",
        "password: The user's password.\nsecret: Required. Keep it safe.",
        "password = input('Password: ').strip()\nif password == '':",
        'grep "password=" app.log && rm -rf "old logs"',
        'PASSWORD=$(cat file) app --password "$(pass show db)" --token $TOKEN -p $1',
        "password: ${DB_PASSWORD}\napi_key: {{ vault.key }}\nsecret: <your secret>\nPassword: ********",
        "postgres://app:${DB_PASSWORD}@db/shop",
        "usage: app [--password PASSWORD] [--password-file FILE]. Give the --password option.",
        "mysql -u root -p shop; mkdir -p build1; docker run -p 8080:80 -u 1000:1000 app; git push -u origin a:b",
        "kubectl get secret db-creds-2024; gcloud secrets describe --secret prod-key-2",
        "PWD=/srv/app1\nOLDPWD=~/src\n--- PASS: TestLogin2\nCACHE_KEY=0123456789abcdef01",
        "The password is 8 characters long. Reset password for user: jdoe42. API key AK-1234 was revoked.",
        "I sent the password to pat99@example.com. Your password expires 2026-01-01.",
        "Cookie: theme=dark; lang=en",
        "My password is wrong. Your password is now reset. The password is expired, and the password is required.",
        "Your password is on its way. A password is key. The password is invalid! Your new password is ready.",
        "Your password has been set to expire soon. The password is case-sensitive. Could not set password: timeout",
        "Unexpected token abc123. token=word, token: ERC20, TOKEN=USDC, FIRST_PASS=enabled, ?page_token=ab12cd",
        "cat > notes.txt <<EOF\nabc123\nEOF\necho a > token.log; echo 'no token yet' > token; x = 1 << shift\nabc123",
        "Reset your password from Settings to continue.",
        "INSERT INTO users (password, name) SELECT hash, 'bob' FROM staff WHERE role = 'admin'",
        "WITH old AS (SELECT password FROM users) SELECT 'bob' FROM old",
        "Login: https://example.com/v2\nLast login: Mon 10:42:07\nimport password\nuser2=bob",
        "fields = ['password', 'email']\nf(user, password, host,\n  port, name, other,\n)",
        'UPDATE users SET password = new_hash2, "api_key" = "old_key" WHERE id = 7',
        {"password_policy": "strict1", "api_key_id": "k-12345", "boarding_pass": "BP12345", "pass": "yes"},
        {"name": "color", "value": "blue123"},
        {"required": ["password", "email"], "key": "A1B2C3D4E5F6G7H8I9", "auth": {"tenant_id": "t-1000"}},
    ],
    ids=lambda clean: str(clean)[:40],
)
def test_code_and_ordinary_text_stay_as_they_are(clean):
    assert through(clean) == clean
