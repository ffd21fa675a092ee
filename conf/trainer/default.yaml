# Arguments of lightning.Trainer.
accelerator: auto
devices: 1
