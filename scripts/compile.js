import { execFile } from 'node:child_process';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join, sep } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';

/** The CDK app: one module for each source file. */
async function compileModules(common, entryPoints, out) {
  await build({ ...common, entryPoints, outbase: '.', outdir: out, format: 'esm', target: 'node20' });
}

/** esbuild cannot shake zod's translations out of `z`, and they are a quarter of a megabyte. */
const withoutZodLocales = {
  name: 'without-zod-locales',
  setup(bundler) {
    bundler.onLoad({ filter: /[\\/]zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({
      contents: "export { default as en } from './en.js';",
    }));
  },
};

/** Bundled CommonJS needs a `require` for Node's own modules. */
const banner = {
  js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
};

/** As hundreds of files each, these and our own code took the command two seconds to load. */
const SLOW_TO_LOAD = ['@kubernetes/client-node', 'zod'];

async function bundleCommand(common, out) {
  const { dependencies } = JSON.parse(readFileSync(join(common.absWorkingDir, 'package.json'), 'utf8'));
  await build({
    ...common,
    entryPoints: ['bin/pathgate.ts', 'lib/cli/serve-previews.ts'],
    entryNames: '[name]',
    outdir: join(out, 'bin'),
    bundle: true,
    splitting: true,
    keepNames: true,
    external: Object.keys(dependencies).filter((name) => !SLOW_TO_LOAD.includes(name)),
    format: 'esm',
    target: 'node20',
    plugins: [withoutZodLocales],
    banner,
  });
  chmodSync(join(out, 'bin/pathgate.js'), 0o755);
}

/** One folder for each function, which the construct uploads as it is. `a.ts` is `a/index`, and `a-b.ts` is `a/b`. */
async function bundleFunctions(common, handlers, out) {
  await build({
    ...common,
    entryPoints: handlers.map((file) => {
      const [folder, name = 'index'] = basename(file, '.ts').split('-');
      return { in: file, out: `${folder}/${name}` };
    }),
    outdir: join(out, 'functions'),
    outExtension: { '.js': '.mjs' },
    bundle: true,
    minify: true,
    // Errors are told apart, and logged, by their class names.
    keepNames: true,
    sourcemap: true,
    sourcesContent: false,
    format: 'esm',
    target: 'node20',
    // The AWS SDK's ES modules shake down to far less than its CommonJS.
    mainFields: ['module', 'main'],
    plugins: [withoutZodLocales],
    banner,
  });
}

/** The construct is CommonJS, like aws-cdk-lib: both kinds of CDK app can load that, and so can Jest. */
async function bundleConstruct(common, out) {
  const dir = join(out, 'construct');
  await build({
    ...common,
    entryPoints: ['lib/index.ts'],
    outdir: dir,
    bundle: true,
    packages: 'external',
    format: 'cjs',
    target: 'node20',
    define: { 'import.meta.dirname': '__dirname' },
  });
  writeFileSync(join(dir, 'package.json'), '{ "type": "commonjs" }\n');

  const tsc = join(dirname(createRequire(import.meta.url).resolve('typescript/package.json')), 'bin/tsc');
  await promisify(execFile)(process.execPath, [tsc, '-p', 'tsconfig.construct.json', '--outDir', dir], {
    cwd: common.absWorkingDir,
  }).catch((error) => {
    throw new Error(`tsc could not write the construct's types.\n${error.stdout}${error.stderr}`);
  });
}

export async function compile(root, sources, out) {
  const common = { absWorkingDir: root, platform: 'node', logLevel: 'silent' };
  const modules = sources.filter((file) => file.endsWith('.ts'));
  const handlers = modules.filter((file) => file.startsWith(join(root, 'functions') + sep));
  const steps = await Promise.allSettled([
    compileModules(
      common,
      modules.filter((file) => !handlers.includes(file) && file !== join(root, 'bin/pathgate.ts')),
      out,
    ),
    bundleCommand(common, out),
    bundleFunctions(common, handlers, out),
    bundleConstruct(common, out),
  ]);
  // Only now, so that no step is still writing when the caller clears up.
  for (const step of steps) if (step.status === 'rejected') throw step.reason;
}
