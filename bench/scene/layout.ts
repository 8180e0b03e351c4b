// Where each Application lives in the repository, and what its files are.
import { range } from '../support/statistics.js';

export const REPOSITORY = 'acme/fleet';
export const OTHER_REPOSITORY = 'acme/other';
/** How many Applications watch one base. */
export const SHARERS = 200;
export const FEW_FILES = 5;
const TEAM_SIZE = 100;

export type Files = Record<string, string>;

export const nameOf = (app: number): string => `app-${String(app).padStart(5, '0')}`;
export const numberOf = (name: string): number => Number(name.slice('app-'.length));
export const pathOf = (app: number): string => `apps/team-${Math.floor(app / TEAM_SIZE)}/${nameOf(app)}`;
export const baseOf = (app: number): string => `bases/base-${Math.floor(app / SHARERS)}`;

/** The first thousand are small. The rest bring 10,000 Applications to over 200,000 files. */
const fileCountOf = (app: number): number => (app < 1000 ? FEW_FILES : 22);

const configMap = (name: string, value: string): string =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n  value: "${value}"\n`;

const kustomization = (resources: string[]): string => `resources:\n${resources.map((at) => `- ${at}\n`).join('')}`;

export const editOfApp = (app: number, value: string): Files => ({
  [`${pathOf(app)}/settings.yaml`]: configMap(nameOf(app), value),
});

/** For an Application with `FEW_FILES`. */
export function editOfImage(app: number, tag: string): Files {
  const path = `${pathOf(app)}/kustomization.yaml`;
  return { [path]: `${filesOf([app], { filesEach: FEW_FILES })[path]}images:\n- {name: web, newTag: "${tag}"}\n` };
}

export const editOfBase = (app: number, value: string): Files => ({
  [`${baseOf(app)}/shared.yaml`]: configMap('shared', value),
});

export interface Directories {
  /** By default `fileCountOf`. */
  filesEach?: number;
}

/** The directories of these Applications, and the bases that begin among them. */
export function filesOf(apps: number[], { filesEach }: Directories = {}): Files {
  const files: Files = {};
  for (const app of apps) {
    const parts = range(2, filesEach ?? fileCountOf(app)).map((part) => `part-${part}.yaml`);
    for (const part of parts) files[`${pathOf(app)}/${part}`] = configMap(part, 'the same everywhere');
    const resources = kustomization([`../../../${baseOf(app)}`, 'settings.yaml', ...parts]);
    files[`${pathOf(app)}/kustomization.yaml`] = `namespace: ${nameOf(app)}\n${resources}`;
    Object.assign(files, editOfApp(app, 'first'));
    if (app % SHARERS > 0) continue;
    files[`${baseOf(app)}/kustomization.yaml`] = kustomization(['shared.yaml']);
    Object.assign(files, editOfBase(app, 'first'));
  }
  return files;
}
