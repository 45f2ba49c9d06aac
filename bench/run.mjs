// npm run bench -- [--corpus DIR] [--no-peers] [SECTION...]
import { execFileSync } from 'node:child_process';
import { cpus } from 'node:os';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { corpus: { type: 'string' }, 'no-peers': { type: 'boolean' }, alone: { type: 'boolean' } },
});

const sections = {
  text: { file: './text.mjs', name: 'textRows', hasPeers: true },
  whole: { file: './text.mjs', name: 'wholeTextRows', hasPeers: true },
  bodies: { file: './bodies.mjs', name: 'bodyRows' },
  dense: { file: './dense.mjs', name: 'denseRows' },
  wire: { file: './wire.mjs', name: 'wireRows' },
  sockets: { file: './sockets.mjs', name: 'socketRows' },
  startup: { file: './startup.mjs', name: 'startupRows' },
  streams: { file: './scale.mjs', name: 'interleavedRows' },
  hostile: { file: './scale.mjs', name: 'hostileRows' },
  long: { file: './scale.mjs', name: 'longStreamRows' },
  agents: { file: './agents.mjs', name: 'agentRows' },
  vault: { file: './vault.mjs', name: 'vaultRows' },
  requests: { file: './requests.mjs', name: 'requestRows' },
  names: { file: './names.mjs', name: 'nameRows' },
  memory: { file: './memory.mjs', name: 'memoryRows' },
  moderation: { file: './moderation.mjs', name: 'moderationRows' },
  proxy: { file: './proxy-load.mjs', name: 'proxyLoad' },
  service: { file: './service.mjs', name: 'serviceRows' },
  limits: { file: './limits.mjs', name: 'limitRows' },
  reload: { file: './reload.mjs', name: 'reloadRows' },
};

const unknown = positionals.find((name) => !sections[name]);
if (unknown) {
  console.error(`There is no section "${unknown}". Choose from: ${Object.keys(sections).join(', ')}`);
  process.exit(2);
}

if (values.alone) {
  const { file, name, hasPeers } = sections[positionals[0]];
  const peers = hasPeers && !values['no-peers'] ? await (await import('./peers/index.js')).loadPeers() : {};
  await (await import(file))[name]({ corpusDir: values.corpus, peers });
} else {
  const input = values.corpus ? 'the corpus' : 'the shipped samples';
  console.log(`Node ${process.versions.node}, ${cpus().length} × ${cpus()[0]?.model}, on ${input}`);
  const flags = process.argv.slice(2).filter((argument) => !positionals.includes(argument));
  // A process for each section, so that what V8 learned in one does not shape the next.
  for (const section of positionals.length > 0 ? positionals : Object.keys(sections)) {
    const args = ['--expose-gc', fileURLToPath(import.meta.url), '--alone', ...flags, section];
    execFileSync(process.execPath, args, { stdio: 'inherit' });
  }
}
