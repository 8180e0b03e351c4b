#!/usr/bin/env node
// Stands in for the kustomize plugin ksops, whose keys we lack: it prints the listed files with their values encrypted.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { load, loadAll } from 'js-yaml';

const { files, secretFrom } = load(readFileSync(process.argv[2], 'utf8'));
if (secretFrom) throw new Error('This stand-in does not know secretFrom.');
for (const file of files) {
  // By its whole path, since the trace does not show the working directory.
  for (const { sops: _keys, ...object } of loadAll(readFileSync(resolve(file), 'utf8')).filter(Boolean)) {
    console.log(`---\n${JSON.stringify(object)}`);
  }
}
