export const environment = (name: string) => ({ matchLabels: { environment: name } });

export const EXAMPLE = [
  { name: 'staging canary', selector: environment('staging'), maxTargets: 1 },
  { name: 'staging', selector: environment('staging'), maxParallel: 2 },
  { name: 'production canary', selector: environment('production'), maxTargets: 1, soak: '10m' },
  { name: 'production', selector: environment('production'), maxParallel: '25%' },
];
