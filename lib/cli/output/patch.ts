// What `drift --patch` prints. What no patch can say is a comment, so that kustomize takes the whole of it.
import type { ManagedResource, Resource } from '../../argocd/api.js';
import { memoize } from '../../common/collections.js';
import { printable } from '../../common/text.js';
import { fieldsOf } from '../../common/values.js';
import { contentOf, type Edit, editName, type Render } from '../../drift/edits.js';
import { isBlank } from '../../drift/fields.js';
import { patchFor } from '../../drift/patch.js';
import { editText, isHidden } from '../../drift/shown.js';
import { asYaml } from './yaml.js';

export interface EditedApp {
  app: string;
  edits: Edit[];
  warnings: string[];
  deployed: Render;
}

const comment = (text: string): string => `# ${printable(text)}\n`;

export function patchText(apps: EditedApp[]): string {
  let documents = 0;
  function resourceText(resource: ManagedResource, manifest: Resource | undefined, edits: Edit[]): string {
    const isDeleted = !resource.live;
    const hidden = isDeleted ? [] : edits.filter(isHidden);
    const notes = hidden.map((edit) => comment(`${editText(edit)}. Edit that Secret where its values are kept.`));
    const rest = edits.filter((edit) => !hidden.includes(edit));
    if (rest.length === 0) return notes.join('');
    if (!manifest) return createdText(resource);
    return (documents++ > 0 ? '---\n' : '') + notes.join('') + asYaml([patchFor(resource, manifest, rest)]);
  }

  const texts = apps.map(({ app, edits, warnings, deployed }) => {
    const byResource = new Map<ManagedResource, Edit[]>();
    for (const edit of edits) memoize(byResource, edit.resource, () => []).push(edit);
    const resources = [...byResource].map(([resource, own]) => resourceText(resource, deployed(resource), own));
    return [...[app, ...warnings].map(comment), ...resources].join('');
  });
  return texts.join('');
}

function createdText(resource: ManagedResource): string {
  const { kind, name, namespace, live } = resource;
  const { metadata, ...content } = contentOf(live);
  const marks = Object.entries(fieldsOf(metadata)).filter(([, value]) => !isBlank(value));
  const manifest = {
    ...{ apiVersion: live?.apiVersion, kind },
    metadata: { name, ...(namespace && { namespace }), ...Object.fromEntries(marks) },
    ...content,
  };
  return [
    `${editName({ resource, path: [] })}: created. No patch can add a resource, so commit it as a file of its own:`,
    ...asYaml([manifest]).replace(/\n$/, '').split('\n'),
  ]
    .map(comment)
    .join('');
}
