import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { forbiddenCalls } from '../guard/scene.js';
import { describeSubjects } from '../set-up.js';
import { type KeepRig, useKeepingWorld } from './scene.js';
import { SECRET_MARK } from './shop.js';

export function textUnder(folder: string): string {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8')).join('\n');
}

export function describeKeeping(version: string, subjects: Record<string, (rig: KeepRig) => void>): void {
  describe(`keeping edits on Argo CD ${version}`, () => {
    const rig = useKeepingWorld({ version });
    const { world, gate } = rig;
    describeSubjects(world, rig, subjects);

    test('needed no right that install did not give', () => {
      expect(forbiddenCalls(world)).toEqual([]);
    });

    test("let no Secret's value into its log, its table, an Event or any other write", async () => {
      await gate.serve.kill();
      const places = [gate.serve.output(), textUnder(gate.serve.state), JSON.stringify(world.kubernetes.writes())];
      const secrets = [SECRET_MARK, btoa(SECRET_MARK), world.argo.apiEnv.ARGOCD_AUTH_TOKEN];
      for (const text of places) {
        expect(text.includes('Deployment/web spec.replicas')).toBe(true);
        expect(secrets.filter((secret) => text.includes(secret))).toEqual([]);
      }
    });
  });
}
