import { App } from 'aws-cdk-lib';
import { addPathgateStack } from '../lib/cdk/stack.js';
import { InputError } from '../lib/common/errors.js';

try {
  addPathgateStack(new App());
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  console.error(error.message);
  process.exit(1);
}
