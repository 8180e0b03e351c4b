export { ensureBuilt as setup } from './lambda-template.js';
