import type { Reporter } from 'vitest/node';

/** Ends the output with a notice, if there is one, and a plain line `N passed, N failed`. */
export function summaryReporter(notice?: string): Reporter {
  return {
    onTestRunEnd(modules, unhandledErrors) {
      const count = (state: 'passed' | 'failed'): number =>
        modules.flatMap((module) => [...module.children.allTests(state)]).length;
      // A file that does not load, or a hook that throws, fails no single test.
      const suites = modules.flatMap((module) => [module, ...module.children.allSuites()]);
      const broken = suites.filter((suite) => suite.errors().length > 0).length + unhandledErrors.length;
      if (notice) process.stdout.write(`${notice}\n\n`);
      process.stdout.write(`${count('passed')} passed, ${count('failed') + broken} failed\n`);
    },
  };
}
