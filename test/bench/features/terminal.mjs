// Loaded before the command, so that it takes its pipes for a terminal.
Object.assign(process.stdin, { isTTY: true, setRawMode: () => process.stdin })
Object.assign(process.stdout, { isTTY: true, hasColors: () => false, columns: 100, rows: 30 })
