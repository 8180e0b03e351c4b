import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Each takes minutes. One that started last would keep a core idle while it ends. */
const LONGEST = /test\/(?:package\/install|cluster\/(?:guard|guard-install|keep|check))\.test\.ts$/;

export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (LONGEST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}
