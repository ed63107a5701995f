#!/usr/bin/env bash
# Installs llama.cpp from conda-forge, and converts SmolLM2-135M-Instruct for it.
# Usage: llama.sh TOOLS. Leaves TOOLS/bin/llama-server, and TOOLS/bin/llama-smollm2, which serves that model.
set -euo pipefail
tools=$(realpath -m "$1")
model=$tools/smollm2-135m-instruct.gguf

[[ -x $tools/llama/bin/llama-server ]] || micromamba create -q -y -p "$tools/llama" -c conda-forge 'llama.cpp=*=cpu*'
if [[ ! -f $model ]]; then
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  python3 -m venv "$scratch"
  "$scratch/bin/pip" install -q gguf huggingface-hub ml-dtypes safetensors
  "$scratch/bin/python" "$(dirname "$0")/llama_convert.py" HuggingFaceTB/SmolLM2-135M-Instruct "$model.partial"
  mv "$model.partial" "$model"
fi
mkdir -p "$tools/bin"
ln -sf "$tools/llama/bin/llama-server" "$tools/bin/llama-server"
printf '#!/usr/bin/env bash\nexec %q --model %q "$@"\n' "$tools/llama/bin/llama-server" "$model" >"$tools/bin/llama-smollm2"
chmod +x "$tools/bin/llama-smollm2"
