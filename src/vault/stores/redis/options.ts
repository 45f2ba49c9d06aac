import { COUNT, type Fields, type OptionsOf, TEXT, typeOf, WORDS } from '../../../core/shape.js';

const PEM = { kind: 'string', pattern: /-----BEGIN /u, expected: 'PEM text, not a path' } as const;

export const REDIS_FIELDS = {
  url: {
    kind: 'string',
    pattern: /^rediss?:\/\/\S+$/u,
    expected: 'a URL that starts with redis:// or rediss://',
    secret: true,
    about:
      'The Redis or Valkey server: redis:// or rediss://, with the user, password and database if there are any.',
  },
  prefix: { ...TEXT, default: 'commit-horizon:', about: 'Starts each key.' },
  maxScopeBytes: {
    ...COUNT,
    default: 1_073_741_824,
    about: 'The most that one scope keeps of each kind of record. Past it, its oldest go.',
  },
  tls: {
    kind: 'record',
    fields: {
      ca: { ...PEM, about: "The authorities to trust, in place of Node's." },
      cert: { ...PEM, about: "The client's certificate." },
      key: { ...PEM, secret: true, about: "The client's private key." },
    },
    type: typeOf<{ ca?: string; cert?: string; key?: string }>(),
    about: 'For a rediss:// URL.',
  },
  cluster: { kind: 'boolean', about: 'The URL names a node of a cluster. All records go to one slot.' },
  sentinel: {
    kind: 'record',
    fields: {
      name: { ...WORDS, about: 'What the sentinels call the primary.' },
      username: { ...WORDS, about: 'For the sentinels.' },
      password: { ...WORDS, secret: true, about: 'For the sentinels.' },
    },
    required: ['name'],
    type: typeOf<{ name: string; username?: string; password?: string }>(),
    about: "The URL names a sentinel. Its user, password and database are the primary's.",
  },
  otherHosts: {
    kind: 'list',
    item: {
      kind: 'string',
      pattern: /^[^\s/@?#]+:\d+$/u,
      expected: 'a host and a port, as in valkey-2:26379',
    },
    about: "More nodes of the cluster, or more sentinels, for when the URL's is down.",
  },
} as const satisfies Fields;

export interface RedisStoreOptions extends OptionsOf<typeof REDIS_FIELDS, 'url'> {}
