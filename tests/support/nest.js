// Boots each application that stdin lists, fires every schedule that Nest has mounted once, and prints the runs.
const fs = require('node:fs');
const { createRequire } = require('node:module');
const path = require('node:path');
const ts = require('typescript');

const compilerOptions = { module: 'commonjs', target: 'es2022', experimentalDecorators: true, emitDecoratorMetadata: true };
require.extensions['.ts'] = (module, file) =>
  module._compile(ts.transpileModule(fs.readFileSync(file, 'utf8'), { compilerOptions }).outputText, file);

async function runsOf(folder) {
  const load = createRequire(path.join(folder, 'package.json'));
  load('reflect-metadata');
  const { ModulesContainer } = load('@nestjs/core');
  const { SchedulerRegistry } = load('@nestjs/schedule');
  const runs = {};
  globalThis.ran = (name) => (runs[name] = (runs[name] ?? 0) + 1);
  let application;
  try {
    application = await load('./src/main.ts').started;
  } catch (error) {
    return { error: error.message };
  }
  for (const module of application.get(ModulesContainer).values()) {
    const registry = module.providers.get(SchedulerRegistry)?.instance;
    for (const job of registry?.getCronJobs().values() ?? []) if (job.isActive ?? job.running) await job.fireOnTick();
    for (const name of registry?.getIntervals() ?? []) await registry.getInterval(name)._onTimeout();
  }
  await application.close();
  return { runs };
}

(async () => {
  const results = [];
  for (const folder of JSON.parse(fs.readFileSync(0, 'utf8'))) results.push(await runsOf(folder));
  process.stdout.write(JSON.stringify(results), () => process.exit());
})();
