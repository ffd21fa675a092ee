# Arguments of lightning.Trainer. Add others with a plus: +trainer.precision=bf16-mixed
accelerator: auto
devices: 1  # more train with DDP
num_nodes: 1
strategy: auto
enable_progress_bar: true
save_seconds: 60  # not Lightning's: how often the state to resume from is saved
