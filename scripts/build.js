// Builds dist/. npm runs this as `prepare`, also before it packs. So it prints nothing on
// standard output, returns at once when nothing has changed, and replaces each file in one step.
import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const dist = join(root, 'dist');
const stampFile = join(dist, '.stamp');

function filesUnder(dir) {
  if (!existsSync(dir)) return [];
  return readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();
}

function hashOf(files) {
  const hash = createHash('sha256');
  for (const file of files.filter(existsSync)) hash.update(`${relative(root, file)}\0`).update(readFileSync(file));
  return hash.digest('hex');
}

function isUpToDate(inputHash) {
  if (!existsSync(stampFile)) return false;
  const [builtFrom, ...outputs] = readFileSync(stampFile, 'utf8').split('\n');
  return builtFrom === inputHash && outputs.every((file) => existsSync(join(dist, file)));
}

function publish(staging, inputHash) {
  const outputs = filesUnder(staging).map((file) => relative(staging, file));
  for (const file of outputs) {
    mkdirSync(dirname(join(dist, file)), { recursive: true });
    renameSync(join(staging, file), join(dist, file));
  }
  for (const file of filesUnder(dist)) {
    if (!outputs.includes(relative(dist, file))) rmSync(file, { force: true });
  }
  writeFileSync(stampFile, [inputHash, ...outputs].join('\n'));
}

const sources = ['bin', 'functions', 'lib'].flatMap((dir) => filesUnder(join(root, dir)));
const settings = ['package.json', 'package-lock.json', 'tsconfig.json', 'tsconfig.construct.json'];
const inputHash = hashOf([
  ...sources,
  ...filesUnder(join(root, 'scripts')),
  ...settings.map((file) => join(root, file)),
]);

if (!isUpToDate(inputHash)) {
  const staging = mkdtempSync(join(root, '.dist-'));
  try {
    const { compile } = await import('./compile.js');
    await compile(root, sources, staging);
    publish(staging, inputHash);
  } catch (error) {
    const cure = error.code === 'ERR_MODULE_NOT_FOUND' ? '\nRun `npm ci`, with the development dependencies.' : '';
    console.error(`The build failed: ${error.message}${cure}`);
    process.exitCode = 1;
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}
