root: null
hold_out: []
