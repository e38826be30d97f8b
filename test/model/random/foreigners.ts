// What other people keep on the appliance. Templates may name these tenants, and the agent must leave them alone.

/** Another owner's, an unmarked one with an application that no template has, and one made by hand. */
export const FOREIGN = ['Owned', 'Legacy', 'Hand'];

const MARKER = {
  format: 1,
  owner: 'them',
  source: 'hub/a',
  template: '',
  digest: '',
  settings: { lookup: [] },
  slots: {},
};

const pool = (address) => ({ class: 'Pool', members: [{ servicePort: 80, serverAddresses: [address] }] });

export function seedForeigners(appliance) {
  appliance.declare({
    Owned: {
      class: 'Tenant',
      constants: { class: 'Constants', hubsync: JSON.stringify(MARKER) },
      app: { class: 'Application', web: pool('10.3.0.1') },
    },
    Legacy: { class: 'Tenant', old: { class: 'Application', web: pool('10.3.0.2') } },
  });
  appliance.addHandMade('Hand', { pools: { web: ['10.3.0.3:80'] } });
}
