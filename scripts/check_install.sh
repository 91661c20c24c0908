#!/usr/bin/env bash
# Installs the project outside the checkout, from a wheel and from git, and diagnoses a sample with each.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python3 -m venv env
env/bin/pip wheel -q --no-deps "$project"
for package in ./logdoctor-*.whl "git+file://$project"; do
    env/bin/pip install -q "$package"
    env/bin/logdoctor diagnose "$project/sample_logs/nan-guard.log" --fail-on never --html report.html >report.txt
    grep -q "NaN at step 437" report.txt
    grep -q "NaN at step 437" report.html
    env/bin/pip uninstall -q -y logdoctor
    echo "installed and ran: ${package%%:*}"
done
