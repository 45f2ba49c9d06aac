// Each peer as `{ open, redact }`: `open()` gives a stream with `push` and `end` like scanner.text().
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { loadCerberust } from './cerberust.js';
import { PATTERNS } from './patterns.js';
import { loadVectorscan } from './vectorscan.js';

const here = fileURLToPath(new URL('.', import.meta.url));
const require = createRequire(import.meta.url);
const WINDOW = 128;

function install() {
  const run = (command) => execSync(command, { cwd: here, stdio: ['ignore', 2, 2] });
  if (!existsSync(join(here, 'node_modules'))) run('npm ci --ignore-scripts --loglevel=error');
  if (!existsSync(join(here, 'node_modules/re2/build/Release/re2.node'))) run('npm rebuild re2');
}

async function mastra() {
  process.env.MASTRA_TELEMETRY_DISABLED = '1';
  const { RegexFilterProcessor } = await import('@mastra/core/processors');
  const streaming = new RegexFilterProcessor({ presets: ['pii', 'secrets'], strategy: 'redact' });
  const whole = new RegexFilterProcessor({ presets: ['pii'], strategy: 'redact' });
  return {
    isAsync: true,
    open() {
      const state = {};
      const send = async (part) =>
        (await streaming.processOutputStream({ part, state }))?.payload?.text ?? '';
      return {
        push: (text) => send({ type: 'text-delta', payload: { id: 't', text } }),
        end: () => send({ type: 'text-end', payload: { id: 't' } }),
      };
    },
    redact: (text) => whole.redactText(text),
  };
}

async function redactPii() {
  const { Redactor } = await import('@redactpii/node');
  const redactor = new Redactor({ rules: { CREDIT_CARD: true, EMAIL: true, PHONE: true, SSN: true } });
  const redact = (text) => redactor.redact(text);
  // It has no streaming mode, so each frame is redacted alone.
  return { open: () => ({ push: redact, end: () => '' }), redact };
}

function re2Window() {
  const RE2 = require('re2');
  const pattern = new RE2(PATTERNS.join('|'), 'g');
  return {
    open() {
      let held = '';
      const release = (hold) => {
        let cut = Math.max(0, held.length - hold);
        let out = '';
        let copied = 0;
        pattern.lastIndex = 0;
        for (let match = pattern.exec(held); match && match.index < cut; match = pattern.exec(held)) {
          if (pattern.lastIndex > cut) cut = match.index;
          else [out, copied] = [`${out}${held.slice(copied, match.index)}<PII>`, pattern.lastIndex];
        }
        out += held.slice(copied, cut);
        held = held.slice(cut);
        return out;
      };
      return {
        push(text) {
          held += text;
          return release(WINDOW);
        },
        end: () => release(0),
      };
    },
  };
}

function vectorscanStream() {
  const addon = loadVectorscan();
  return addon && { matchesOnly: true, open: () => ({ push: addon.push, end: () => '' }) };
}

export async function loadPeers() {
  install();
  const peers = {
    Vectorscan: vectorscanStream(),
    cerberust: loadCerberust(),
    '@redactpii/node': await redactPii(),
    're2, fixed window': re2Window(),
    Mastra: await mastra(),
  };
  return Object.fromEntries(Object.entries(peers).filter(([, peer]) => peer));
}
