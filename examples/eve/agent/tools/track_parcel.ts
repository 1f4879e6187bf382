import { defineTool } from "eve/tools";
import { z } from "zod";

export default defineTool({
  description: "Find where a parcel is.",
  inputSchema: z.object({ parcel: z.string() }),
  execute: ({ parcel }) => ({ parcel, depot: "Tromsø" }),
});
