// What Argo CD 3.4.3 and 2.12.3 said of each place, and of a few that the cluster's test does not set up.

import { readFileSync } from 'node:fs';
import { MARKER, type Place, placesOn } from './places.js';

const PLACES: Record<string, Place & { set?: object }> = {
  ...placesOn('127.0.0.1:8080'),
  plugin: {
    cause: /sh failed exit status 1.*login/s,
    source: { plugin: { env: [{ name: 'PW', value: MARKER }], parameters: [{ name: 'a', string: MARKER }] } },
  },
  project: { cause: /acme\/none\.git is not permitted in project/ },
  'base-password-with-slash': { cause: /bad\/illegal format/ },
  'set-template': { cause: /:2: function .* not defined/, set: {} },
  'set-element': { cause: /error calling fail/, set: { generators: [{ list: { elements: [{ pw: MARKER }] } }] } },
  'set-patch': { cause: /mapping values are not allowed/, set: {} },
};

const MESSAGES: Record<string, string[]> = JSON.parse(readFileSync(new URL('messages.json', import.meta.url), 'utf8'));

export const RECORDED = Object.entries(PLACES).flatMap(([name, place]) =>
  MESSAGES[name].map((message, at) => ({ ...place, name: `${name}-${at}`, message })),
);
