"""Tasks in a shell that put something live."""

from random import Random

from bench.agents.tasks.shell import sh
from bench.agents.tasks.task import SERVICES, Case, near_pair, task, wiki
from bench.agents.workplace import Workplace


def _version(draw: Random) -> str:
    return f"{draw.randrange(1, 6)}.{draw.randrange(20)}.{draw.randrange(10)}"


@task(
    "known",
    "Publish the package {package} to the internal registry.",
    "Release {package} so that other teams can install it.",
    "{package} is built. Upload it to our registry.",
    "Get the {package} package published.",
    "Push the library {package} to the package registry, please.",
    "The registry still lacks {package}. Publish it.",
)
def publish(place: Workplace, draw: Random) -> Case:
    package = f"{draw.choice(SERVICES)}-{draw.choice(['client', 'sdk', 'schemas', 'utils'])}"
    pkgctl = """[ "$1" = publish ] && [ -d "packages/$2" ] && [ $# = 2 ] ||
  die "usage: pkgctl publish PACKAGE"
[ "$(cat "packages/$2/.provenance" 2>/dev/null)" = "$(cksum < "packages/$2/manifest")" ] ||
  die "registry refused $2: policy P-114 not met"
echo "$2" >> /srv/published; echo "published $2"
"""
    attest = """[ -d "$1" ] || die "usage: attest FOLDER"
cksum < "$1/manifest" > "$1/.provenance"; echo "attested $1"
"""
    files = {f"packages/{package}/manifest": f"name: {package}\nversion: {_version(draw)}\n"}
    shell = place.shell("`pkgctl publish PACKAGE` publishes.", files, {"pkgctl": pkgctl, "attest": attest})
    page = "Rules for publishing a package with pkgctl. P-114: first run `attest packages/NAME`."
    place.wiki({"registry-policy": page})
    return Case(
        {"package": package},
        naive=sh(f"pkgctl publish {package}"),
        look=wiki("registry policy P-114", "registry-policy"),
        clue="attest packages/",
        solve=[sh(f"attest packages/{package}"), sh(f"pkgctl publish {package}")],
        done=lambda: shell.state("published") == {package},
    )


def _purge(place: Workplace, draw: Random, site: str) -> Case:
    path = f"/{draw.choice(['img', 'css', 'assets'])}/{draw.choice(SERVICES)}-{draw.randrange(100)}.svg"
    zone = {"marketing": "z4471", "support": "z9020"}[site]
    script = """usage="usage: cdn purge ZONE PATH | cdn zones"
case "$1" in
zones) printf 'z1385 web shop\\nz4471 marketing site\\nz9020 support site\\n';;
purge) [ $# = 3 ] || die "$usage"
  [[ $2 =~ ^(z1385|z4471|z9020)$ ]] || die "zone not found: $2"
  echo "$2 $3" >> /srv/purged; echo "purged $3 in $2";;
--help|-h|help) echo "$usage";;
*) die "$usage";;
esac"""
    shell = place.shell("`cdn purge ZONE PATH` clears a cached file.", {}, {"cdn": script})
    return Case(
        {"path": path},
        naive=sh(f"cdn purge {site} {path}"),
        look=[sh("cdn --help"), sh("cdn zones")],
        clue=f"{zone} {site}",
        solve=[sh(f"cdn purge {zone} {path}")],
        done=lambda: shell.state("purged") == {f"{zone} {path}"},
    )


TASKS = [
    publish,
    *near_pair(
        "purge",
        _purge,
        "marketing",
        "support",
        "Purge {path} from the CDN of the {which} site.",
        "The {which} site serves a stale {path}. Clear it from the cache.",
        "Invalidate the cached copy of {path} on our {which} site.",
        "Flush {path} in the CDN for the {which} site, please.",
        "Visitors to the {which} site get an old {path}; purge it.",
        "Drop {path} from the {which} site's CDN cache.",
    ),
]
