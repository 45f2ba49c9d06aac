import { CommitHorizonError } from './errors.js';

/** Loads an optional peer dependency for the feature called `user`. */
export function requireOptional<Module>(name: string, user: string): Module {
  try {
    return require(name);
  } catch (thrown) {
    if ((thrown as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw thrown;
    throw new CommitHorizonError(
      'INVALID_OPTION',
      `${user} needs an optional package. Run: npm install ${name}`,
    );
  }
}
