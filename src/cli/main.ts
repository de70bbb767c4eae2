#!/usr/bin/env node
// Most commands spend their time loading code, so they run from a bundle that the build makes of this folder and its
// libraries. A worker needs Temporal's native part, and with it the SDK as it is installed.
const isWorker = process.argv.some((arg) => arg === 'worker' || arg === '--foreground');
await import(isWorker ? '../worker-bundle/program.js' : '../bundle/program.js');

export {};
