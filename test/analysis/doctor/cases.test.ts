import { expect, test } from 'vitest';
import { parseApplication } from '../../../lib/argocd/application.js';
import { callPathgate } from '../../cases/in-process.js';
import { scene } from '../../cases/support.js';
import { CASES, FIELD_CASES } from './cases.js';
import { errorsIn, examinerOf, FLEET, isMovedBy, snapshotOf, withAdvice } from './support.js';

test.for(CASES)("with doctor's advice there is no error, and the change is decided rightly: $name", async (one) => {
  const examiner = examinerOf({ [FLEET]: snapshotOf(one.files) });
  const parsed = (manifest) =>
    parseApplication({ ...manifest, metadata: { uid: '1', ...manifest.metadata } }).application;
  const advised = parsed(withAdvice(one.application, await examiner(parsed(one.application))));
  expect((await examiner(advised)).filter(({ severity }) => severity !== 'info')).toEqual([]);
  expect(Object.keys(one.change).some((file) => isMovedBy(advised, file))).toBe(one.moves);
});

test.for(FIELD_CASES)('the commands agree: $name', async ({ files, application, change, moves }, context) => {
  const git = scene(context, files);
  const doctor = async (manifest) =>
    JSON.parse((await callPathgate(['doctor', '--json', '--apps', git.save(manifest), '--repo', git.dir])).stdout)
      .findings;
  const advised = withAdvice(application, await doctor(application));
  expect(errorsIn(await doctor(advised))).toEqual([]);
  git.commit(change);
  expect((await git.affected('main~1', 'main', [advised])).decisions).toMatchObject([{ affected: moves }]);
});
