import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contextloop._errors import InvalidSetting
from contextloop._events.redaction import REDACTED, Redactor

redactor = Redactor()

# Assembled here, so that no scanner takes this file for a leak.
FILLER = "a1B2c3D4e5" * 4
VENDOR_TOKENS = [
    *(prefix + FILLER for prefix in ("sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "glpat-")),
    *(prefix + FILLER for prefix in ("xoxb-", "hf_", "AIza", "npm_")),
    "AKIA" + "IOSFODNN7EXAMPLE",
    f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}",
]


@pytest.mark.parametrize("token", VENDOR_TOKENS)
def test_a_vendors_token_goes_wherever_it_stands(token):
    assert redactor.text(f"bad key {token}, try again") == f"bad key {REDACTED}, try again"
    assert redactor.text(rf'"one\n{token}"') == rf'"one\n{REDACTED}"'


@pytest.mark.parametrize(
    ("shape", "secret"),
    [
        ("password=@", "hunter2"),
        ("login with password=@ failed", "swordfish"),
        ("login failed: password=@, user=bob", "swordfish"),
        ("POSTGRES_PASSWORD=@ docker run", "secret"),
        ("export OPENAI_API_KEY='@'", "abc def"),
        ("aws_secret_access_key = @", "wJalrXUtnFEMI/K7MDENG+bPxRfiCY"),
        ("Server=db;User Id=sa;Pwd=@;Encrypt=yes", "p;a(ss"),
        ("password: @", "swordfish"),
        ("password=@", "Summer(2024"),
        ('{"clientSecret": "@", "id": 7}', r"a\"b"),
        (r'"{\"access_token\": \"@\"}"', "abc"),
        ("{'token': '@'}", "abc"),
        ("os.environ['DB_PASS'] = '@'", "abc"),
        ("<password>@</password>", "abc"),
        ("https://api.example.com/v1?api_key=@&page=2", "abc123"),
        ("https://files.example.com/a?sv=1&sig=@", "Zm9v%2BYmFy"),
        ("postgres://app:@" + "\0db:5432/shop", "p@ss"),
        ("redis://:@\0cache", "abc"),
        ("curl -H 'Authorization: @' localhost", "Basic dXNlcjpwYXNz"),
        ("Cookie: @\nAccept: */*", "session=abc; theme=dark"),
        ("sent Bearer @ to it", "abc123def456"),
        ("curl -u admin:@ localhost", "hunter2"),
        ("mysql -u root -p@ shop", "hunter2"),
        ("helm repo add --password @ --username bob", "hunter"),
        ("CREATE USER bob IDENTIFIED BY '@'", "abc"),
        ("ALTER ROLE bob WITH PASSWORD '@'", "abc"),
        ("-----BEGIN RSA PRIVATE KEY-----@-----END RSA PRIVATE KEY-----", "\nMIIE\nAB-CD\n"),
        ("-----BEGIN PRIVATE KEY-----@", "\nMIIE cut short"),
        ("İİİ ünïcode password=@ ok", "gehéim1"),
    ],
)
def test_only_the_secret_goes(shape, secret):
    def filled(value):
        return shape.replace("@", value).replace("\0", "@")

    assert redactor.text(filled(secret)) == filled(REDACTED)
    assert redactor.text(filled(REDACTED)) == filled(REDACTED)


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=5, next_page_token=abc123, token_count: 12",
        "sorted(rows, key=len); primary_key=True; cache_key = 'user:1'",
        "def login(user, password: str, token=None):",
        "connect(password=password, token=self.token)",
        "token = get_token(request)",
        "password = settings_dict['PASSWORD']",
        "self.password = raw_password",
        "if password == other: pass",
        "password=$DB_PASSWORD token=${TOKEN} secret='{{ vault }}' api_key='<your key>'",
        "SyntaxError: Unexpected token: punc",
        "Invalid password: must be 8 characters",
        "PWD=/home/app",
        "docker login --password-stdin; psql --no-password shop",
        "find / -name mysql -print",
        "PASS: test_one; bypass=1",
        "the bearer of bad news, task-0123456789abcdef0123456789",
        "http://localhost:8080/users/bob@example.com",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    ],
)
def test_ordinary_text_stays(text):
    assert redactor.text(text) == text


@pytest.mark.parametrize(
    "shape",
    [
        "docker login -u ci -p @ registry.example",
        "podman  login -p '@'",
        "echo @ | docker login -u ci --password-stdin",
        "echo 'ci:@' | sudo chpasswd",
        "twine upload -u ci -p @ dist/*",
        "7z a -p@ a.7z",
        "ipmitool -p 623 -U ci -P @",
        "mosquitto_pub -p 1883 -u ci -P @",
        "mysqladmin -u root password @",
        "sqlplus -s scott/@",
        "smbclient //files/a -U ci%@",
        "vault login @",
        "redis-cli AUTH @",
        "az login -u ci -p @",
        "redis-cli -h cache -a @ ping",
        "mongosh -u ci -p @",
        "mariadb -uci -p@ shop",
        "sqlcmd -S db -U sa -P @",
        "ldapsearch -D cn=ci -w @",
        "keytool -list -storepass @",
        "htpasswd -cb users ci @",
        "openssl rsa -passin pass:@",
        "aws configure set aws_secret_access_key @",
        "npm config set //registry.example/:_authToken @",
        "https://maps.example/find?q=rome&key=@&z=3",
        "https://db.example/a.json?auth=@",
        "page.getByLabel('Password').fill('@')",
        "page.fill('#password', '@')",
    ],
)
def test_a_password_goes_from_a_command_line_a_url_or_a_browser_script(shape):
    assert redactor.text(shape.replace("@", "madeUp4Test9Xc2")) == shape.replace("@", REDACTED)
    assert redactor.text(shape.replace("@", REDACTED)) == shape.replace("@", REDACTED)


@pytest.mark.parametrize("line", ["docker login -p @ registry", "mysql -uci -p@ shop", "redis-cli -a @"])
def test_a_password_goes_from_a_command_that_is_given_word_by_word(line):
    given, clean = ({"command": line.replace("@", each).split()} for each in ("madeUp4Test9Xc2", REDACTED))
    assert redactor.value(given) == redactor.value(clean) == clean


@pytest.mark.parametrize(
    "text",
    [
        "docker run -p 8080:80 web",
        "docker login -u ci --password-stdin",
        'docker login -p "$TOKEN"',
        "redis-cli -p 6379 ping",
        "echo $TOKEN | docker login --password-stdin",
        "vault login -method=ldap username=ci",
        "mosquitto_sub -p 1883 -t news",
        "docker run --name mongo -p 27017:27017 mongo",
        "sqlcmd -S db -print",
        "aws configure set region eu-west-1",
        "https://shop.example/list?key=colour",
        "page.fill('#city', 'Rome')",
    ],
)
def test_what_only_looks_like_one_stays(text):
    assert redactor.text(text) == text


def test_what_a_browser_tool_types_into_a_password_field_goes():
    assert redactor.value({"element": "Password box", "text": "x1"})["text"] == REDACTED
    assert redactor.value({"selector": "#user_pwd", "value": "x1"})["value"] == REDACTED
    assert redactor.value({"element": "Shipping box", "text": "reset my password"})["text"] != REDACTED


def test_a_value_goes_by_its_name():
    arguments = {
        "headers": {"Authorization": "abc", "X-Api-Key": "abc", "Accept": "*/*"},
        "env": [{"name": "DB_PASSWORD", "value": "abc"}, {"name": "MODE", "value": "fast"}],
        "argv": ["login", "--token", "abc", "--user", "bob"],
        "password": 1234,
        "credentials": {"user": "bob"},
        "max_tokens": 5,
        "nextPageToken": "abc",
        "key": "colour",
        "secret": None,
    }
    assert redactor.value(arguments) == arguments | {
        "headers": {"Authorization": REDACTED, "X-Api-Key": REDACTED, "Accept": "*/*"},
        "env": [{"name": "DB_PASSWORD", "value": REDACTED}, {"name": "MODE", "value": "fast"}],
        "argv": ["login", "--token", REDACTED, "--user", "bob"],
        "password": REDACTED,
        "credentials": REDACTED,
    }
    assert arguments["password"] == 1234


def test_a_secret_used_as_a_key_goes():
    assert redactor.value({VENDOR_TOKENS[0]: 1}) == {REDACTED: 1}


def test_user_patterns_apply_and_leave_the_marker_alone():
    custom = Redactor([r"\d{3}-\d{2}-\d{4}", "[A-Z]{8}", "z*"])
    once = custom.value({"note": "ssn 123-45-6789, code ABCDEFGH"})
    assert once == {"note": f"ssn {REDACTED}, code {REDACTED}"}
    assert custom.value(once) == once


def test_a_bad_pattern_is_named():
    with pytest.raises(InvalidSetting, match=r"'\(oops' is not a regular expression"):
        Redactor(["(oops"])


FRAGMENTS = [
    *("password", "token", "api_key", "--secret", "Authorization", "Bearer ", "http://", "curl ", "-u "),
    *"=: \"'\\@,;&()[]<>\n$",
    *("abc", "hunter2", REDACTED, VENDOR_TOKENS[0], "-----BEGIN PRIVATE KEY-----"),
]


@settings(derandomize=True, max_examples=600, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=2), max_size=14).map("".join))
def test_redacting_twice_changes_nothing(text):
    once = redactor.text(text)
    assert redactor.text(once) == once


@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    "unit",
    ["a", "password=", "token=a(", 'secret="', "://a:", "eyJ", "sk-", "bearer ", "mysql ", 'cookie:="'],
)
def test_a_megabyte_of_hostile_text_is_read_to_its_end(unit):
    """In quadratic time this would take hours."""
    text = unit * (1_000_000 // len(unit)) + "\n\npassword=hunter2"
    assert redactor.text(text).endswith(f"password={REDACTED}")
