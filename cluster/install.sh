#!/usr/bin/env bash
# `ray up` runs this on every node. It installs the checkout beside it, at the versions in constraints.txt.
set -euo pipefail
cd "$(dirname "$0")/.."
top=$(dirname "$PWD")

# Machines that share a home find the head's work done, and must not redo it under a running study.
checksum=$(find . -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum)
if [[ $(cat "$top/venv/installed" 2>/dev/null) != "$checksum" ]]; then
  [[ -x $top/venv/bin/pip ]] || "${PYTHON:-python3}" -m venv "$top/venv"
  "$top/venv/bin/pip" install --quiet --no-cache-dir --constraint constraints.txt '.[coco,nifti,video]'
  mkdir -p "$top/bin"
  ln -sf "$top/venv/bin/ray" "$top/venv/bin/pupiltune" "$top/bin"
  echo "$checksum" >"$top/venv/installed"
fi

# `ray exec` and `ray down` find commands through .bashrc. Only these two are added, so `python` stays the user's.
line="export PATH=\"$top/bin:\$PATH\""
grep -qsxF "$line" ~/.bashrc || printf '\n%s\n' "$line" >>~/.bashrc
