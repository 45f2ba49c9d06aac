import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const NEWEST = fileURLToPath(new URL('test/newest/package.json', import.meta.url));

/** With NEWEST_CLIENTS set, the tests that use a provider's client run against those in test/newest. */
const newestClients = {
  name: 'newest-clients',
  enforce: 'pre',
  resolveId(id, importer) {
    const isClient = /^(ai|openai|@google\/genai)(\/|$)/.test(id);
    return isClient && importer !== NEWEST ? this.resolve(id, NEWEST) : undefined;
  },
};

/** Node's `require` cannot find a TypeScript file, so the source's lazy loads become imports. */
const lazyLoads = {
  name: 'lazy-loads',
  enforce: 'pre',
  transform(code, id) {
    if (!/\/src\/.*\.ts$/.test(id)) return undefined;
    let imports = '';
    const body = code.replace(/(?<==>? )require\(('\.[^']+\.js')\)/g, (_, path, at) => {
      imports += `import * as lazilyLoaded${at} from ${path};`;
      return `lazilyLoaded${at}`;
    });
    return imports ? imports + body : undefined;
  },
};

const isNewest = Boolean(process.env.NEWEST_CLIENTS);

export default defineConfig({
  plugins: isNewest ? [lazyLoads, newestClients] : [lazyLoads],
  test: {
    include: isNewest ? ['test/**/{clients,more-clients,ai-sdk}.test.ts'] : ['test/**/*.test.{ts,mjs}'],
    maxWorkers: '100%',
    testTimeout: 120_000,
    hookTimeout: 60_000,
  },
});
