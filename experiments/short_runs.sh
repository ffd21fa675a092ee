#!/usr/bin/env bash
# Trains the short models of docs/comparison.md. Usage: short_runs.sh DATA [FOLDER]
set -euo pipefail
data=$1 folder=${2:-runs/short}

train() {
    relgraph run experiment=shipped "data.root='$data'" "hydra.run.dir='$folder/$1'" train.steps=2000 threads=1 "${@:2}"
}

train no_compact data.mix.compact.share=0 train.steps=6000
train no_sdp data.mix.sdp.share=0
train both data.mix.compact.share=0
train edges data.mix.compact.share=0 model.scene=false
train scene data.mix.compact.share=0 model.edges=false
train neither data.mix.compact.share=0 model=no_edges
