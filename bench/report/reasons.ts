/** What the profile showed, for each target that is missed, by its id in `targets.ts`. It is printed only beside a miss. */
export const REASONS: Record<string, string> = {
  'latency 100':
    'Argo CD patches from its cache, and the patch alone takes about 20 ms. pathgate first reads the Application, the Guard, the holds and the rollouts (10 ms), and takes 7 ms to queue and decide.',
  'latency 1000':
    "pathgate's time hardly grows with the fleet. It has the cause above, and the target leaves too little for its reads.",
  'latency 10000': 'As among 1,000.',
  shared:
    'All share two cores. pathgate reads each Application before its patch and looks at some again a second later, which adds a quarter to the CPU of the API server. Its own CPU is another third, and it waits twice for GitHub.',
  'neighbours wide-push':
    'In `serve`, one thread plans the wide push in steps of 50 to 100 ms, and also runs its reconciles.',
  'deployment 100':
    "Argo CD's own fetch, render and sync are the same on both sides. pathgate's patch comes later, as above, and it then reads Git on the same two cores. The gap is within the spread of the samples, and the profile does not account for all of it.",
};
