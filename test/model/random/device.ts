// One simulated appliance, with other people's tenants on it, as the rules look at it.
import { Appliance } from '../../../src/sim/appliance.ts';
import { seedForeigners } from './foreigners.ts';
import { MISSING, TENANTS } from './world.ts';

/** Any request that can change the configuration, by AS3 or not. Logins and saves cannot. */
export const isWrite = ({ method, path }) => method !== 'GET' && !/\/shared\/auth[nz]\/|\/sys\/config/.test(path);

export class Device {
  name;
  appliance;
  /** True while someone other than the agents changes the appliance. */
  tampering = false;
  /** Called when a write arrives and no other is running. */
  onWriteBegun = () => {};

  /** `latencyMs` delays every reply, so that things can happen between an agent's read and its write. */
  constructor(name, { latencyMs = 0, ...costs }) {
    this.name = name;
    const appliance = (this.appliance = new Appliance(costs));
    appliance.missingObjects.add(MISSING);
    seedForeigners(appliance);
    const handle = appliance.handle.bind(appliance);
    appliance.handle = async (request) => {
      if (isWrite(request) && !appliance.busy) this.onWriteBegun();
      const reply = await handle(request);
      if (latencyMs > 0) await new Promise((resolve) => setTimeout(resolve, latencyMs));
      return reply;
    };
  }

  tamper(change) {
    this.tampering = true;
    change(this.appliance);
    this.tampering = false;
  }

  /** The model's tenants that are on the device. */
  tenants() {
    return this.appliance.tenants().filter((tenant) => TENANTS.includes(tenant));
  }

  holdsDeletionOf(tenant) {
    return this.#markerOf(tenant).deletionHeld !== undefined;
  }

  /** Whether the tenant was last written from another cluster than this one. */
  isInherited(tenant, cluster) {
    return (this.#markerOf(tenant).cluster ?? cluster) !== cluster;
  }

  #markerOf(tenant) {
    return JSON.parse(this.appliance.stored(tenant)?.constants?.hubsync ?? '{}');
  }
}
