#!/usr/bin/env bash
# Installs Apicurio Registry (in memory) as $1/bin/apicurio. Needs Maven, and Java 11 or later.
set -euo pipefail

tools=$(realpath -m "$1")
version=2.3.1.Final
home=$tools/apicurio-$version
[ -x "$tools/bin/apicurio" ] && [ -d "$home" ] && exit 0

mkdir -p "$home" "$tools/bin"
cd "$home"
mvn -B -q dependency:copy -DoutputDirectory=. "-Dartifact=io.apicurio:apicurio-registry-app:$version:tar.gz:all"
tar xzf ./*.tar.gz
rm ./*.tar.gz

cat >"$tools/bin/apicurio" <<SCRIPT
#!/bin/sh
exec java -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 "\$@" -jar "$home"/*-runner.jar
SCRIPT
chmod +x "$tools/bin/apicurio"
