import type { Command } from 'commander';
import { addOperatorOptions, type OperatorOptions } from '../options/installation.js';

const NAME = "the name of the rollout's ConfigMap";

const CONTROLS = [
  ['pause', 'runRolloutPause', 'Let no further Application start'],
  ['resume', 'runRolloutResume', 'End a pause, and judge afresh the Applications that halted the rollout'],
  ['promote', 'runRolloutPromote', 'Count what has started in the current stage as passed, and skip its soak'],
] as const;

export function register(program: Command): void {
  const rollout = program.command('rollout').description('Show, pause, resume or promote a staged rollout');

  const status = rollout.command('status').description('Draw the stages with their progress').argument('[name]', NAME);
  addOperatorOptions(status).action(async (name: string | undefined, options: OperatorOptions) => {
    const { runRolloutStatus } = await import('./status.js');
    await runRolloutStatus(name, options);
  });

  for (const [verb, run, description] of CONTROLS) {
    const command = rollout.command(verb).description(description).argument('<name>', NAME);
    addOperatorOptions(command).action(async (name: string, options: OperatorOptions) => {
      const controls = await import('./controls.js');
      await controls[run](name, options);
    });
  }
}
