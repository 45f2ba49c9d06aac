// npm's install step. An installed package uses its prebuild, or else compiles the sources that it
// carries. A checkout leaves the work to `prepare`, which npm runs next.
const { existsSync } = require('node:fs');
const { join } = require('node:path');

if (!existsSync(join(__dirname, 'build.mjs'))) {
  process.env.JOBS ??= 'max';
  require('node-gyp-build/bin.js');
}
