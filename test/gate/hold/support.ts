export const NOW = Date.parse('2030-01-01T12:00:00Z');

export const holdMap = (data: object, name = 'freeze', label = 'true') => ({
  metadata: {
    namespace: 'argocd',
    name,
    labels: { 'pathgate/hold': label },
    creationTimestamp: '2030-01-01T11:00:00Z',
  },
  data,
});
